// The integer arithmetic with which a bundle works out a run's sizes.
#include "runtime/castnn_shapes.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace castnn_runtime {
namespace {

TEST(Sizes, DivisionRoundsDown) {
  EXPECT_EQ(size::div(7, 2), 3);
  EXPECT_EQ(size::div(-7, 2), -4);
  EXPECT_EQ(size::div(-8, 2), -4);
  EXPECT_EQ(size::div(7, 0), 7);
}

TEST(Sizes, ScalingMatchesSinglePrecision) {
  for (float factor : {0.1F, 1.0F / 3, 0.6F, 0.7F, 1.0F, 1.1F, 2.5F, 1e-7F, 100.3F}) {
    for (int64_t start : {-100, 1 << 24}) {
      for (int64_t length = start; length < start + 5000; ++length) {
        auto expected = static_cast<int64_t>(std::floor(static_cast<float>(length) * factor));
        ASSERT_EQ(size::scale(length, std::bit_cast<int32_t>(factor)), expected)
            << length << " x " << factor;
      }
    }
  }
}

} // namespace
} // namespace castnn_runtime
