// A small plan of kernels written out in full, and a fixture that runs it on the test double.
#pragma once

#include "targets/opencl/host/LocalSession.h"
#include "test/unit/targets/opencl/double/DoubleControl.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

#include <gmock/gmock.h>

namespace castnn::opencl {

/// A 19 x 19 map: more than one work-group holds on many devices, and no multiple of any.
constexpr int64_t sampleCount = 361, sampleBytes = sampleCount * sizeof(float);

/// `result[i] = a[i] + b[i]`, in groups of `groupSize` or, with zero, of any size.
inline DeviceKernel addKernel(const std::string &name, int64_t groupSize, int64_t localBytes) {
  std::string source = "kernel ";
  if (groupSize)
    source += "__attribute__((reqd_work_group_size(" + std::to_string(groupSize) + ", 1, 1))) ";
  source += "void " + name + R"((global char *a, uint aAt, global char *b, uint bAt,
                                 global char *result, uint resultAt) {
    uint i = min((uint)get_global_id(0), 360u);
    float sum = ((global float *)(a + aAt))[i] + ((global float *)(b + bAt))[i];
  )";
  if (localBytes)
    source += "local float sums[" + std::to_string(localBytes / 4) + R"(];
    sums[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = sums[get_local_id(0)];
  )";
  source += "if (get_global_id(0) < 361) ((global float *)(result + resultAt))[i] = sum;\n}\n";
  return {.name = name, .source = source, .groupSize = groupSize, .localBytes = localBytes};
}

inline BufferRef at(MemorySpace space, int64_t offset = 0, int64_t bytes = sampleBytes) {
  return {.space = space, .offset = offset, .allocationOffset = offset, .allocationBytes = bytes};
}

inline Step launchOf(const std::string &kernel, std::vector<BufferRef> arguments,
                     int64_t items = sampleCount) {
  return {.launch = {.kernel = kernel, .arguments = std::move(arguments), .grid = {items}}};
}

/// Computes `x + 1 + 2` in three additions, each a choice among three kernels.
inline Plan samplePlan() {
  Plan plan{.target = "opencl",
            .inputs = {{"x", CASTNN_FLOAT32, {sampleCount}}},
            .outputs = {{"y", CASTNN_FLOAT32, {sampleCount}}},
            .operations = {{.name = "add", .nodes = {"Add_1"}}}};
  plan.deviceKernels = {addKernel("large", 361, 16 << 10), addKernel("medium", 64, 8 << 10),
                        addKernel("plain", 0, 0)};
  auto add = [&](BufferRef a, BufferRef b, BufferRef result) {
    Step choice{.kind = Step::Kind::Choice};
    for (const DeviceKernel &kernel : plan.deviceKernels)
      choice.bodies.push_back({launchOf(kernel.name, {a, b, result})});
    plan.steps.push_back(choice);
  };
  const BufferRef first = at(MemorySpace::Arena), second = at(MemorySpace::Arena, 1472);
  add(at(MemorySpace::Input), at(MemorySpace::Weights), first);
  add(first, at(MemorySpace::Weights, 1472), second);
  add(second, at(MemorySpace::Weights, 2944), at(MemorySpace::Output));
  return plan;
}

class DoubleFixture : public testing::Test {
protected:
  void SetUp() override {
    setenv("CASTNN_OPENCL_LIBRARY", CASTNN_DOUBLE_PATH, 1);
    unsetenv("CASTNN_OPENCL_DEVICE");
    control = {};
    options.opencl_cache = "";
    for (const float weight : {1.0F, 2.0F, 0.0F})
      weights.insert(weights.end(), 1472 / sizeof(float), weight);
    for (int64_t i = 0; i < sampleCount; ++i)
      x[i] = static_cast<float>(i);
  }

  void TearDown() override {
    EXPECT_THAT(control.violations, testing::IsEmpty());
    EXPECT_EQ(control.liveObjects, 0);
    if (!cache.empty())
      EXPECT_FALSE(llvm::sys::fs::remove_directories(cache));
  }

  void useCache() {
    ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("castnn-cache", cache));
    options.opencl_cache = cache.c_str();
  }

  std::unique_ptr<LocalSession> create() {
    const llvm::StringRef pool(reinterpret_cast<const char *>(weights.data()), 4 * weights.size());
    return std::make_unique<LocalSession>(plan, pool, options);
  }

  castnn_status run(LocalSession &session) {
    y.assign(sampleCount, -1);
    control.launched.clear();
    return session.run({x.data(), y.data()});
  }

  void expectSums() const {
    for (int64_t i = 0; i < sampleCount; ++i)
      ASSERT_EQ(y[i], x[i] + 3) << "at " << i;
  }

  /// Creates a session and runs it, which must take `kernel` for each addition.
  void expectToRunWith(const std::string &kernel) {
    const auto session = create();
    ASSERT_EQ(session->status(), CASTNN_OK) << session->message();
    ASSERT_EQ(run(*session), CASTNN_OK) << session->message();
    expectSums();
    EXPECT_THAT(control.launched, testing::ElementsAre(kernel, kernel, kernel));
  }

  /// The message of a creation that must fail with `status`.
  std::string refusal(castnn_status status) {
    const auto session = create();
    EXPECT_EQ(session->status(), status) << session->message();
    return session->message();
  }

  DoubleControl &control = *castnn_double_control();
  Plan plan = samplePlan();
  castnn_options options = CASTNN_OPTIONS_INIT;
  llvm::SmallString<128> cache;
  std::vector<float> weights, x = std::vector<float>(sampleCount), y;
};

} // namespace castnn::opencl
