// A layer that is worth it has tasks for many threads, however few its rows and columns.
#include "targets/cpu/isa/CpuDescription.h"
#include "targets/cpu/schedule/WinogradSchedule.h"

#include <gtest/gtest.h>

namespace castnn {
namespace {

const InstructionSet &avx512() { return findCpuTarget("x86-avx512")->isa; }

TEST(TaskCount, AGemmOfFewRowsIsSpread) {
  for (int64_t rows : {50, 64, 200})
    for (int64_t columns : {160, 256, 320, 512}) {
      GemmSchedule schedule = scheduleGemm({1, 1, rows, 1000, columns}, avx512());
      EXPECT_GE(schedule.tasksPerGemm(), 12) << rows << " x " << columns;
    }
}

TEST(TaskCount, ASmallGemmStaysWhole) {
  EXPECT_EQ(scheduleGemm({1, 1, 20, 30, 100}, avx512()).tasksPerGemm(), 1);
}

TEST(TaskCount, WinogradSharesItsPointsOnlyOnSmallMaps) {
  auto sharesPoints = [](int64_t size) {
    WindowDim dim{size, size, 3, 1, 1, 1};
    ConvShape shape{.inputChannels = 128, .outputChannels = 128, .dims = {dim, dim}};
    return scheduleWinograd(shape, {4, 3}, WinogradFilter::Stored, avx512()).sharesPoints;
  };
  EXPECT_TRUE(sharesPoints(20));
  EXPECT_FALSE(sharesPoints(100));
}

} // namespace
} // namespace castnn
