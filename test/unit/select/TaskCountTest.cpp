// A layer that is worth it has tasks for many threads, however few its rows and columns.
#include "compiler/select/WinogradSchedule.h"

#include <gtest/gtest.h>

namespace castnn {
namespace {

const InstructionSet wide = {
    .lanes = 16, .registers = 32, .tileVectors = 4, .privateCacheBytes = 1 << 20};

TEST(TaskCount, AProductOfFewRowsIsSpread) {
  for (int64_t rows : {50, 64, 200})
    for (int64_t columns : {160, 256, 320, 512}) {
      ContractionSchedule schedule = scheduleContraction({1, 1, rows, 1000, columns}, wide);
      EXPECT_GE(schedule.tasksPerProduct(), 12) << rows << " x " << columns;
    }
}

TEST(TaskCount, ASmallProductStaysWhole) {
  EXPECT_EQ(scheduleContraction({1, 1, 20, 30, 100}, wide).tasksPerProduct(), 1);
}

TEST(TaskCount, WinogradSharesItsPointsOnlyOnSmallMaps) {
  auto sharesPoints = [](int64_t size) {
    WindowDim dim{size, size, 3, 1, 1, 1};
    ConvShape shape{.inputChannels = 128, .outputChannels = 128, .dims = {dim, dim}};
    return scheduleWinograd(shape, {4, 3}, wide).sharesPoints;
  };
  EXPECT_TRUE(sharesPoints(20));
  EXPECT_FALSE(sharesPoints(100));
}

} // namespace
} // namespace castnn
