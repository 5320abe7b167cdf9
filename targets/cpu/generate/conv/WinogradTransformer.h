// The input and output transforms of a Winograd convolution, in one kernel.
#pragma once

#include "compiler/generate/WinogradTransforms.h"
#include "targets/cpu/generate/conv/UnevenPatches.h"

namespace castnn::cpu {

class WinogradTransformer {
public:
  /// Emits code, so it must precede the loops that use it.
  WinogradTransformer(KernelBuilder &k, graph::ConvOp op, const WinogradSchedule &schedule,
                      int64_t lanes);
  WinogradTransformer(const WinogradTransformer &) = delete;
  WinogradTransformer &operator=(const WinogradTransformer &) = delete;
  ~WinogradTransformer() = default;

  /// Gives where a vector of the channels of a piece goes, at point 0.
  using InputPlace = llvm::function_ref<Pointer(const Index &piece, const Index &channel)>;
  /// Stores whole vectors, in the order of the depth, and gives whether the patch is uneven.
  Val transformInput(const Index &patch, InputPlace place, int64_t pointPitch) const;

  /// Stores the patch's outputs in `block`. `accumulators` is where its column 0 would be, at
  /// point 0.
  void emitOutputs(const Index &patch, Val isUneven, const ChannelBlock &block,
                   const Pointer &accumulators, int64_t pointPitch,
                   const WinogradTaps::Bound &taps) const;

private:
  void transformOutput(const Indices &corner, const Index &channel, Lanes lanes,
                       const Pointer &accumulators, int64_t pointPitch) const;

  KernelBuilder &k;
  mutable graph::ConvOp op;
  const WinogradSchedule &schedule;
  const WinogradAxes &axes;
  GridMatrices matrices;
  Lanes whole;
  WinogradPatches patches;
  UnevenPatches uneven;
};

} // namespace castnn::cpu
