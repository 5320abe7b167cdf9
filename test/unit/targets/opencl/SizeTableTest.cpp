// A plan with ranges gets its table of sizes, its grids and its trips from each run's shapes.
#include "runtime/castnn_session.h"
#include "test/unit/targets/opencl/DoubleFixture.h"

namespace castnn::opencl {
namespace {

using castnn_runtime::maxRank;

constexpr int64_t lengthSlot = int64_t{2} * maxRank;
constexpr castnn_range inputRanges[maxRank] = {{0, sampleCount, 1, 0}};
constexpr castnn_runtime::Ranges ranges = {inputRanges, [](int32_t *sizes) -> const char * {
                                             sizes[maxRank] = sizes[lengthSlot] = sizes[0];
                                             return nullptr;
                                           }};

/// For `n` elements, sets `y = x + n`, and then launches that again `n` times.
class SizeTable : public DoubleFixture {
protected:
  void SetUp() override {
    DoubleFixture::SetUp();
    plan.deviceKernels = {{.name = "shift", .source = R"(
      kernel void shift(global char *x, uint xAt, global char *y, uint yAt,
                        global const char *sizes, uint sizesAt) {
        int i = get_global_id(0), n = *(global const int *)(sizes + sizesAt);
        if (i < n) ((global float *)(y + yAt))[i] = ((global float *)(x + xAt))[i] + n;
      })"}};
    Step shift = launchOf("shift", {at(MemorySpace::Input), at(MemorySpace::Output),
                                    at(MemorySpace::Sizes, lengthSlot * 4, 4)});
    shift.launch.gridSlot = lengthSlot;
    plan.steps = {shift,
                  {.kind = Step::Kind::Loop,
                   .trips = sampleCount,
                   .bodies = {{shift}},
                   .tripsSlot = lengthSlot}};
    plan.sizes.resize(lengthSlot + 1);
    ASSERT_EQ(session.emplace(plan, "", options, &ranges).status(), CASTNN_OK);
  }

  void TearDown() override {
    session.reset();
    DoubleFixture::TearDown();
  }

  castnn_status runAt(int64_t length) {
    y.assign(sampleCount, -1);
    control.launched.clear();
    const castnn_tensor input = {x.data(), length * sizeof(float), CASTNN_FLOAT32, 1, {length}};
    castnn_tensor output = {y.data(), input.bytes};
    return castnn_runtime::runTensors(session->get(), &input, 1, &output, 1);
  }

  /// Gives the number of transfers.
  int64_t expectShiftAt(int64_t length) {
    const int64_t before = control.transfers;
    EXPECT_EQ(runAt(length), CASTNN_OK) << session->message();
    for (int64_t i = 0; i < sampleCount; ++i)
      EXPECT_EQ(y[i], i < length ? static_cast<float>(i + length) : -1) << "at " << i;
    EXPECT_EQ(std::ssize(control.launched), length > 0 ? length + 1 : 0);
    return control.transfers - before;
  }

  std::optional<LocalSession> session;
};

TEST_F(SizeTable, IsWrittenOnlyForNewShapesAndARunAllocatesNothing) {
  const int64_t buffers = control.buffers;
  EXPECT_EQ(expectShiftAt(5), 3);
  const int64_t argumentsSet = control.argumentsSet;
  EXPECT_EQ(expectShiftAt(5), 2);
  EXPECT_EQ(expectShiftAt(0), 1);
  EXPECT_EQ(expectShiftAt(130), 3);
  EXPECT_EQ(control.buffers, buffers);
  EXPECT_EQ(control.argumentsSet, argumentsSet);
}

TEST_F(SizeTable, IsWrittenAgainAfterAWriteThatFailed) {
  expectShiftAt(5);
  control.abortedTransfer = control.transfers + 2;
  EXPECT_EQ(runAt(7), CASTNN_DEVICE_ERROR);
  EXPECT_EQ(expectShiftAt(7), 3);
}

} // namespace
} // namespace castnn::opencl
