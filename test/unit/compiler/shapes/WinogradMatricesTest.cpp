// The transforms compute a correlation exactly.
#include "compiler/shapes/WinogradMatrices.h"

#include <gtest/gtest.h>

namespace castnn {
namespace {

constexpr Algorithm winogradAlgorithms[] = {Algorithm::WinogradF2x3, Algorithm::WinogradF4x3,
                                            Algorithm::WinogradF6x3, Algorithm::WinogradF2x5,
                                            Algorithm::WinogradF4x5};

TEST(WinogradMatrices, EachOutputTakesExactlyItsOwnProducts) {
  for (Algorithm algorithm : winogradAlgorithms) {
    WinogradVariant variant = winogradVariantOf(algorithm);
    WinogradMatrices matrices = winogradMatrices(variant);
    for (int64_t output = 0; output < variant.tile; ++output) {
      for (int64_t tap = 0; tap < variant.window; ++tap) {
        for (int64_t input = 0; input < variant.points(); ++input) {
          double weight = 0;
          for (int64_t point = 0; point < variant.points(); ++point)
            weight += matrices.output[output][point] * matrices.filter[point][tap] *
                      matrices.input[point][input];
          EXPECT_NEAR(weight, input == output + tap ? 1 : 0, 1e-12) << nameOf(algorithm).str();
        }
      }
    }
  }
}

TEST(WinogradMatrices, TheInverseGivesTheTapsBack) {
  for (Algorithm algorithm : winogradAlgorithms) {
    WinogradVariant variant = winogradVariantOf(algorithm);
    Matrix filter = winogradMatrices(variant).filter;
    Matrix inverse = filterInverse(variant);
    for (int64_t row = 0; row < variant.window; ++row) {
      for (int64_t tap = 0; tap < variant.window; ++tap) {
        double weight = 0;
        for (int64_t point = 0; point < variant.points(); ++point)
          weight += inverse[row][point] * filter[point][tap];
        EXPECT_NEAR(weight, row == tap ? 1 : 0, 1e-12) << nameOf(algorithm).str();
      }
    }
  }
}

} // namespace
} // namespace castnn
