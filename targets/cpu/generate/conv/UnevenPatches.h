// Finds the patches of a Winograd convolution that `WinogradGuard` calls uneven, and computes their
// outputs directly.
#pragma once

#include "targets/cpu/generate/conv/WinogradPatches.h"
#include "targets/cpu/generate/conv/WinogradTaps.h"

namespace castnn::cpu {

/// For one kernel.
class UnevenPatches {
public:
  UnevenPatches(KernelBuilder &k, graph::ConvOp op, const WinogradAxes &axes,
                const WinogradPatches &patches, int64_t lanes);

  /// Gives the sum of the squares of some vectors of channels.
  using Squares = llvm::function_ref<Val(const Index &channel, Lanes)>;
  /// Adds those of all channels to the lanes of `energy`, with their `channelWeights`.
  Val addEnergy(const Pointer &channelWeights, Val energy, Squares squares) const;
  /// `energy` is that of all the pixels that the patch's transform took. Mostly that and a few
  /// pixels more show that it is not uneven.
  Val isUneven(const Pointer &channelWeights, const Indices &corner, Val energy) const;

  /// Stores the patch's outputs for one vector of channels.
  void emitOutputs(const Indices &corner, const Index &channel, Lanes lanes,
                   const WinogradTaps::Bound &taps) const;

private:
  Vals addEnergies(const Pointer &channelWeights, const Vals &energies,
                   llvm::function_ref<Vals(const Index &channel, Lanes)> squares) const;
  Vals energiesOf(const Pointer &channelWeights, llvm::ArrayRef<Indices> positions) const;
  llvm::SmallVector<Indices> probesOf(const Indices &corner) const;
  Val isSwamped(Val window, Val patch) const;
  Val checkWindows(const Pointer &channelWeights, const Indices &corner) const;

  KernelBuilder &k;
  mutable graph::ConvOp op;
  ConvShape shape;
  const WinogradAxes &axes;
  const WinogradPatches &patches;
  int64_t width;
};

} // namespace castnn::cpu
