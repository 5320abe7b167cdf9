// The transforms compute a correlation exactly.
#include "compiler/select/ConvSelection.h"

#include <gtest/gtest.h>

namespace castnn {
namespace {

TEST(WinogradMatrices, EachOutputTakesExactlyItsOwnProducts) {
  for (const ConvAlgorithm &algorithm : convAlgorithms()) {
    if (algorithm.kind != ConvAlgorithm::Kind::Winograd)
      continue;
    WinogradVariant variant = algorithm.variant;
    WinogradMatrices matrices = winogradMatrices(variant);
    for (int64_t output = 0; output < variant.tile; ++output) {
      for (int64_t tap = 0; tap < variant.window; ++tap) {
        for (int64_t input = 0; input < variant.points(); ++input) {
          double weight = 0;
          for (int64_t point = 0; point < variant.points(); ++point)
            weight += matrices.output[output][point] * matrices.filter[point][tap] *
                      matrices.input[point][input];
          EXPECT_NEAR(weight, input == output + tap ? 1 : 0, 1e-12) << algorithm.name.str();
        }
      }
    }
  }
}

TEST(WinogradMatrices, TheInverseGivesTheTapsBack) {
  for (const ConvAlgorithm &algorithm : convAlgorithms()) {
    if (algorithm.kind != ConvAlgorithm::Kind::Winograd)
      continue;
    WinogradVariant variant = algorithm.variant;
    Matrix filter = winogradMatrices(variant).filter;
    Matrix inverse = filterInverse(variant);
    for (int64_t row = 0; row < variant.window; ++row) {
      for (int64_t tap = 0; tap < variant.window; ++tap) {
        double weight = 0;
        for (int64_t point = 0; point < variant.points(); ++point)
          weight += inverse[row][point] * filter[point][tap];
        EXPECT_NEAR(weight, row == tap ? 1 : 0, 1e-12) << algorithm.name.str();
      }
    }
  }
}

} // namespace
} // namespace castnn
