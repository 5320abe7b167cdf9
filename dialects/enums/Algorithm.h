// The algorithms that selection chooses among, on any target.
#pragma once

#include "dialects/enums/EnumNames.h"

namespace castnn {

enum class Algorithm : uint8_t {
  /// The op's expansion into maps and reductions.
  Plain,

  // Of convolutions.
  /// One GEMM, for an unpadded 1x1 window.
  Pointwise,
  /// Sliding windows, whose vector lanes are channels, the outputs of groups, or input channels.
  Depthwise,
  Grouped,
  Dot,
  /// Implicit GEMM.
  Direct,
  /// Winograd's F(m x m, r x r), as `FmXr`.
  WinogradF2x3,
  WinogradF4x3,
  WinogradF6x3,
  WinogradF2x5,
  WinogradF4x5,

  /// Of a matmul: a blocked GEMM. Of trees: vectors of rows, or of trees, walked together.
  Tiled,
  /// Of a pool: a sliding window.
  Window,
  /// Of a softmax or a norm: vectors along each row on a CPU, and a reduction in local memory on
  /// OpenCL.
  Rows,
  WorkGroup,
  /// Fused attention with an online softmax.
  Attention,
};

/// As in the manifest and in `--conv-algorithm`.
inline EnumNames namesOf(Algorithm) {
  static constexpr llvm::StringLiteral names[] = {
      "plain",         "pointwise",     "depthwise",     "grouped",       "dot",           "direct",
      "winograd-f2x3", "winograd-f4x3", "winograd-f6x3", "winograd-f2x5", "winograd-f4x5", "tiled",
      "window",        "rows",          "work-group",    "attention"};
  return names;
}

constexpr bool isConvAlgorithm(Algorithm algorithm) { return algorithm <= Algorithm::WinogradF4x5; }

constexpr bool isWinograd(Algorithm algorithm) {
  return algorithm >= Algorithm::WinogradF2x3 && algorithm <= Algorithm::WinogradF4x5;
}

constexpr bool isSlidingWindow(Algorithm algorithm) {
  return (algorithm >= Algorithm::Depthwise && algorithm <= Algorithm::Dot) ||
         algorithm == Algorithm::Window;
}

} // namespace castnn
