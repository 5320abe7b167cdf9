// Winograd's algorithm on bytes keeps a task's memory small, however wide the map is.
#include "compiler/select/IntegerSchedule.h"

#include <gtest/gtest.h>

namespace castnn {
namespace {

const InstructionSet words = {.lanes = 8, .integerDot = IntegerDot::Words};

ConvShape layer(int64_t height, int64_t width) {
  return {.inputChannels = 64,
          .outputChannels = 64,
          .dims = {{height, height, 3, 1, 1, 1}, {width, width, 3, 1, 1, 1}}};
}

TEST(IntegerWinograd, WideMapsGetFewRowsOfTiles) {
  EXPECT_GT(scheduleIntegerWinograd(layer(28, 28), words).tileRows, 1);
  EXPECT_EQ(scheduleIntegerWinograd(layer(64, 16000), words).tileRows, 1);
}

TEST(IntegerWinograd, ARowOfTilesMustFit) {
  ConvShape thin = layer(64, 1 << 20);
  thin.inputChannels = 1;
  EXPECT_EQ(whyNotIntegerWinograd(layer(64, 16000), words), std::nullopt);
  EXPECT_EQ(whyNotIntegerWinograd(thin, words), "a row of tiles would take more than 64 MiB");
}

} // namespace
} // namespace castnn
