// Winograd's transforms mix all the pixels of a patch, so an output takes on the rounding error of
// pixels that it does not read, and their NaNs. A patch is *uneven* if that could be noticed, and
// its outputs are then computed directly.
//
// The test compares *energies*: sums of squares, with each channel weighted as the filter does.
#pragma once

#include "compiler/generate/KernelBuilder.h"
#include "compiler/shapes/ConvShape.h"
#include "compiler/shapes/WinogradMatrices.h"

namespace castnn {

class WinogradGuard {
public:
  /// The weight of each input channel's squares, with zeros up to a multiple of `lanes`.
  static HostTensor channelWeights(graph::ConvOp conv, int64_t lanes);
  /// Whether a window with at least the energy `window` has too little of the `patch`'s.
  static Val isSwamped(Val window, Val patch, double pixelsPerTap);

  /// For a square window of one piece.
  WinogradGuard(ConvShape shape, WinogradVariant variant)
      : shape(std::move(shape)), variant(variant) {}

  /// The whole test. `energyAt` is asked for the pixels inside the input.
  Val isUneven(KernelBuilder &b, const Index &firstRow, const Index &firstColumn,
               llvm::function_ref<Val(const Index &y, const Index &x)> energyAt) const;

  /// The taps, row by row, of a filter that is stored transformed. Each is right to a few units in
  /// the last place of the largest, and one that is zero comes back as zero.
  Vals recoverTaps(llvm::function_ref<Val(int64_t point)> transformedAt) const;

private:
  ConvShape shape;
  WinogradVariant variant;
};

} // namespace castnn
