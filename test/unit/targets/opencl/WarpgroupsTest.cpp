// Kernels with `wgmma` are built a second time for Hopper, and give way wherever that fails.
#include "test/unit/targets/opencl/DoubleFixture.h"

namespace castnn::opencl {
namespace {

class Warpgroups : public DoubleFixture {
protected:
  /// The first variant has more local memory than the device reports.
  void pretendNvidia(uint32_t major) {
    control.device = {.localBytes = 12 << 10,
                      .extensions = "cl_nv_device_attribute_query",
                      .unbuildableText = "large",
                      .nvidiaMajor = major};
    plan.deviceKernels.front().needsWarpgroups = true;
  }
};

TEST_F(Warpgroups, HopperBuildsTheFailedProgramForItsOwnArchitecture) {
  pretendNvidia(9);
  control.device.failedTarget = "sm_90";
  expectToRunWith("large");
}

TEST_F(Warpgroups, OtherArchitecturesDoNotTry) {
  for (const uint32_t major : {8, 10, 12}) {
    pretendNvidia(major);
    control.device.unbuildableText.clear();
    control.device.localBytes = 0;
    expectToRunWith("medium");
  }
}

TEST_F(Warpgroups, WithoutUsablePtxTheNextVariantRuns) {
  for (const char *target : {"", "sm_89", "sm_900"}) {
    pretendNvidia(9);
    control.device.failedTarget = target;
    expectToRunWith("medium");
  }
}

TEST_F(Warpgroups, OneFailureRulesThemAllOut) {
  pretendNvidia(9);
  plan.deviceKernels.push_back(addKernel("second", 64, 0));
  plan.deviceKernels.back().needsWarpgroups = true;
  plan.steps.back().bodies.front().front().launch.kernel = "second";
  expectToRunWith("medium");
  EXPECT_EQ(control.sourceBuilds, 1);
}

} // namespace
} // namespace castnn::opencl
