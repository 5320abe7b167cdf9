// Devices with low limits, old drivers and odd habits give the right answer or a clear status.
#include "test/unit/targets/opencl/DoubleFixture.h"

namespace castnn::opencl {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using DeviceLimits = DoubleFixture;

TEST_F(DeviceLimits, RoomyDeviceTakesTheFirstVariantAndBuildsOneProgram) {
  expectToRunWith("large");
  EXPECT_EQ(control.sourceBuilds, 1);
}

TEST_F(DeviceLimits, OpenCLOneZeroIsRefusedWithBothVersions) {
  control.device = knownDevice("radeon-4850");
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE),
              AllOf(HasSubstr("ATI RV770 has OpenCL 1.0"), HasSubstr("1.1 or later")));
}

TEST_F(DeviceLimits, GroupsOf256AndABufferLimitAbove2GiB) {
  control.device = knownDevice("radeon-7970");
  expectToRunWith("medium");
}

TEST_F(DeviceLimits, KernelLimitBelowTheDevices) {
  control.device = knownDevice("apple-cpu");
  expectToRunWith("plain");
}

TEST_F(DeviceLimits, FirstDimensionBelowTheGroupLimit) {
  control.device = {.maxGroupSize = 1024, .maxItemSize = 32};
  expectToRunWith("plain");
}

TEST_F(DeviceLimits, LaunchRefusedAtOnceOrWhenItsTurnComes) {
  for (const bool late : {false, true}) {
    control.device = knownDevice("mali");
    control.device.refusesLate = late;
    expectToRunWith("plain");
  }
}

TEST_F(DeviceLimits, RefusedLaunchWithNothingPlainerNamesTheKernel) {
  control.device = knownDevice("mali");
  for (Step &choice : plan.steps)
    choice.bodies.pop_back();
  const auto session = create();
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_EQ(run(*session), CASTNN_DEVICE_ERROR);
    EXPECT_THAT(session->message(),
                AllOf(HasSubstr("kernel medium (Add_1)"), HasSubstr("CL_OUT_OF_RESOURCES (-5)")));
  }
}

TEST_F(DeviceLimits, SessionRecoversWhenTheDeviceDoes) {
  for (const bool late : {false, true}) {
    control.device = {.refusesLate = late, .isExhausted = true};
    const auto session = create();
    EXPECT_EQ(run(*session), CASTNN_DEVICE_ERROR);
    control.device = {};
    ASSERT_EQ(run(*session), CASTNN_OK) << session->message();
    expectSums();
    EXPECT_THAT(control.launched, testing::Each("large"));
  }
}

TEST_F(DeviceLimits, LocalMemoryIsNotFilledToTheBrim) {
  control.device = knownDevice("adreno");
  expectToRunWith("plain");
}

TEST_F(DeviceLimits, LargeProgramsAreBuiltInParts) {
  plan.deviceKernels = {addKernel("large", 0, 0), addKernel("medium", 0, 0),
                        addKernel("plain", 0, 0)};
  for (int i = 0; i < 3; ++i)
    plan.steps[i] = Step(plan.steps[i].bodies[i][0]);
  control.device.maxProgramBytes = plan.deviceKernels[1].source.size();
  const auto session = create();
  ASSERT_EQ(run(*session), CASTNN_OK) << session->message();
  expectSums();
  EXPECT_EQ(control.sourceBuilds, 3);
}

TEST_F(DeviceLimits, KernelThatDoesNotBuildGivesWay) {
  control.device.unbuildableText = "barrier";
  expectToRunWith("plain");
}

TEST_F(DeviceLimits, BuildFailureNamesTheKernelAndShowsTheLog) {
  control.device.unbuildableText = "kernel";
  EXPECT_THAT(refusal(CASTNN_DEVICE_ERROR),
              AllOf(HasSubstr("kernel plain (Add_1)"), HasSubstr("CL_BUILD_PROGRAM_FAILURE (-11)"),
                    HasSubstr("the pretended compiler gave up")));
}

TEST_F(DeviceLimits, MissingDoublesAreNamed) {
  control.device.lacksDoubles = true;
  for (DeviceKernel &kernel : plan.deviceKernels)
    kernel.needsDoubles = true;
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE), HasSubstr("cl_khr_fp64"));
}

TEST_F(DeviceLimits, WhatTheEmbeddedProfileMayLackIsNamed) {
  control.device = knownDevice("embedded");
  expectToRunWith("large");
  control.device.missingFloatFeatures = 2;
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE), HasSubstr("CL_FP_INF_NAN"));
  control.device.missingFloatFeatures = 4;
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE), HasSubstr("CL_FP_ROUND_TO_NEAREST"));
  control.device.lacksCompiler = true;
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE), HasSubstr("no OpenCL C compiler"));

  control.device = knownDevice("embedded");
  for (DeviceKernel &kernel : plan.deviceKernels)
    kernel.needsLongs = true;
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE), HasSubstr("lacks cles_khr_int64"));
  control.device.extensions += " cles_khr_int64";
  expectToRunWith("large");
  for (DeviceKernel &kernel : plan.deviceKernels)
    kernel.reportsFaults = true;
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE), HasSubstr("cl_khr_global_int32_base_atomics"));
}

TEST_F(DeviceLimits, ParametersMayFillTheLimitButNotPassIt) {
  control.device.maxParameterBytes = 48;
  expectToRunWith("large");
  control.device.maxParameterBytes = 47;
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE),
              AllOf(HasSubstr("parameters take 48 bytes"), HasSubstr("allows 47")));
}

TEST_F(DeviceLimits, WeightsAndArenaAreSplitOverBuffers) {
  expectToRunWith("large");
  EXPECT_EQ(control.buffers, 4); // The input, the output, the weights and the arena.
  control.buffers = 0;
  control.device.maxBufferBytes = 2000;
  expectToRunWith("large");
  EXPECT_EQ(control.buffers, 7);
}

TEST_F(DeviceLimits, TooLittleMemoryIsFoundBeforeAllocating) {
  control.device = {.maxBufferBytes = 1000};
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE), HasSubstr("a buffer of 1444 bytes"));
  control.device = {.globalBytes = 5000};
  EXPECT_THAT(refusal(CASTNN_UNSUPPORTED_DEVICE), HasSubstr("has 5000"));
  EXPECT_EQ(control.buffers, 0);
}

TEST_F(DeviceLimits, EmptyRangeIsNotEnqueued) {
  plan.steps.push_back(launchOf("plain", plan.steps[0].bodies[0][0].launch.arguments, 0));
  expectToRunWith("large");
}

TEST_F(DeviceLimits, NoPlatformAndNoLibraryAreOrdinary) {
  control.device = knownDevice("no-platform");
  EXPECT_THAT(refusal(CASTNN_NO_DEVICE), HasSubstr("CL_PLATFORM_NOT_FOUND_KHR (-1001)"));
  setenv("CASTNN_OPENCL_LIBRARY", "libnot-there.so", 1);
  EXPECT_THAT(refusal(CASTNN_NO_DEVICE), HasSubstr("libnot-there.so cannot be loaded"));
  setenv("CASTNN_OPENCL_LIBRARY", "libm.so.6", 1);
  EXPECT_THAT(refusal(CASTNN_NO_DEVICE), HasSubstr("has no clGetPlatformIDs"));
}

TEST_F(DeviceLimits, DeviceIsChosenByNumberOrNameAndTheOptionWins) {
  control.device.name = "Radeon HD 7970";
  setenv("CASTNN_OPENCL_DEVICE", "GeForce", 1);
  EXPECT_THAT(refusal(CASTNN_NO_DEVICE), AllOf(HasSubstr("'GeForce'"), HasSubstr("0: Radeon")));
  for (const char *selector : {"0", "radeon", "7970"}) {
    options.opencl_device = selector;
    EXPECT_EQ(create()->status(), CASTNN_OK) << selector;
  }
  options.opencl_device = "63";
  EXPECT_THAT(refusal(CASTNN_NO_DEVICE), HasSubstr("'63'"));
}

} // namespace
} // namespace castnn::opencl
