// Finds the patches of a Winograd convolution that `WinogradGuard` calls uneven, and computes their
// outputs directly.
#pragma once

#include "compiler/generate/WinogradGuard.h"
#include "targets/cpu/generate/Loops.h"

namespace castnn::cpu {

/// A patch's `corner` is its image, and the row and column of its first output.
class UnevenPatches {
public:
  UnevenPatches(graph::ConvOp op, WinogradVariant variant, int64_t lanes);

  /// Takes one vector of each pixel of the patch, in any order.
  using PixelSink = llvm::function_ref<void(Val)>;
  /// Calls `transform` for each vector of channels, and gives whether the patch is uneven. Mostly
  /// the values that the transform loads anyway, and a few pixels more, show that it is not.
  Val checkWhile(KernelBuilder &k, const Indices &corner,
                 llvm::function_ref<void(const Index &channel, Lanes, PixelSink)> transform) const;

  /// Gives the taps, row by row, from one input channel to a vector of outputs.
  using TapSource = llvm::function_ref<Vals(const Index &input)>;
  /// Stores the patch's outputs for one vector of channels.
  void emitOutputs(KernelBuilder &k, const Indices &corner, const Index &channel, Lanes lanes,
                   TapSource tapsOf) const;

  const WinogradGuard &guard() const { return rule; }

private:
  /// Adds to `sums` for each vector of the input's channels, with its weights in the energy.
  Vals sumOverChannels(
      KernelBuilder &k, const Pointer &weights, const Vals &sums,
      llvm::function_ref<Vals(const Index &channel, Lanes, Val weights, Vals)> add) const;
  Val squaresAt(KernelBuilder &k, const Indices &pixel, const Index &channel, Lanes lanes) const;
  Val checkWindows(KernelBuilder &k, const Pointer &weights, const Indices &corner) const;

  mutable graph::ConvOp op;
  ConvShape shape;
  WinogradVariant variant;
  int64_t width;
  WinogradGuard rule;
  HostTensor channelWeights;
};

} // namespace castnn::cpu
