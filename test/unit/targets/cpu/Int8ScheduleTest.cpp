// Winograd's algorithm on int8 keeps a task's memory small, however wide the map is.
#include "targets/cpu/schedule/Int8Schedule.h"
#include "targets/cpu/isa/CpuDescription.h"

#include <gtest/gtest.h>

namespace castnn {
namespace {

const InstructionSet &avx2() { return findCpuTarget("x86-avx2")->isa; }

ConvShape layer(int64_t height, int64_t width) {
  return {.inputChannels = 64,
          .outputChannels = 64,
          .dims = {{height, height, 3, 1, 1, 1}, {width, width, 3, 1, 1, 1}}};
}

TEST(Int8Winograd, WideMapsGetFewRowsOfTiles) {
  EXPECT_GT(scheduleInt8Winograd(layer(28, 28), avx2()).tileRows, 1);
  EXPECT_EQ(scheduleInt8Winograd(layer(64, 16000), avx2()).tileRows, 1);
}

TEST(Int8Winograd, ARowOfTilesMustFit) {
  ConvShape thin = layer(64, 1 << 20);
  thin.inputChannels = 1;
  EXPECT_EQ(whyNotInt8Winograd(layer(64, 16000), avx2()), std::nullopt);
  EXPECT_EQ(whyNotInt8Winograd(thin, avx2()), "a row of tiles would take more than 64 MiB");
}

} // namespace
} // namespace castnn
