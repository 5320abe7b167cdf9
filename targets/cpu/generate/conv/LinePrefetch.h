// Fetches the input that a layer will take next, a little before each tile of a GEMM. A kernel that
// works line by line reads memory in bursts, which hardware prefetchers follow poorly.
#pragma once

#include "compiler/generate/KernelBuilder.h"
#include "compiler/shapes/ConvShape.h"

namespace castnn::cpu {

/// What one line of a layer's result reads beyond what earlier lines did.
struct UpcomingLine {
  /// Of two spatial dimensions.
  mlir::Value input;
  /// The layer's vertical dimension.
  WindowDim down;
  Index image;
  Index line;
  /// Whether a run may use only the start of each line, as it does of the parts.
  bool widthVaries = false;

  /// Asks for one of `parts` shares, unless the input's lines have gaps.
  void prefetch(KernelBuilder &k, const Index &part, int64_t parts) const;
};

} // namespace castnn::cpu
