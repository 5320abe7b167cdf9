// Where the patches of a Winograd convolution lie in its input and its result, for one kernel.
#pragma once

#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/schedule/WinogradSchedule.h"

namespace castnn::cpu {

/// A patch's `corner` is its image, and the position of its first output. Its inputs, and its
/// outputs, are numbered from there along each axis; those numbers are its `lines`.
class WinogradPatches {
public:
  /// Emits code, so it must precede the loops that use it.
  WinogradPatches(KernelBuilder &k, graph::ConvOp op, const WinogradSchedule &schedule,
                  int64_t lanes);

  /// A position of the input, which holds zeros if it lies outside.
  struct Pixel {
    Val isInside;
    Pointer channels;
  };

  Indices cornerOf(const Index &patch) const;
  Indices inputAt(const Indices &corner, llvm::ArrayRef<Index> lines) const;
  Indices outputAt(const Indices &corner, llvm::ArrayRef<Index> lines) const;
  /// Whether a run has the output at `position`.
  Val hasOutput(const Indices &position) const;

  Pixel pixelAt(const Indices &position) const;
  /// Unused lanes are zero.
  Val loadVector(const Pixel &pixel, const Index &channel, Lanes lanes) const;
  Val load(const Pixel &pixel, const Index &channel) const;

private:
  KernelBuilder &k;
  mutable graph::ConvOp op;
  const WinogradSchedule &schedule;
  /// 1 if there is one channel.
  int64_t channelStride;
  Pointer zeros;
};

/// Scratch that holds at least `size` zeros.
Pointer emitZeros(KernelBuilder &k, int64_t size, int64_t lanes);

} // namespace castnn::cpu
