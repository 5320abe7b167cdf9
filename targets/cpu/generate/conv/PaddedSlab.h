// Copies a slab of a convolution's input into scratch memory, with zeros where it lies outside.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::cpu {

/// The part of the input that a task copies.
struct SlabPlacement {
  /// The input's indices at the slab's first corner, which may lie outside it.
  Indices origin;
  /// Both are spatial: how much of the slab this task needs, and where the input ends.
  Indices sizes;
  Indices inputSizes;
};

/// The copy keeps the input's own order: channels-last (NHWC), or else a plane for each channel.
class PaddedSlab {
public:
  /// `sizes` are spatial. The slab has `channels` of the input's channels.
  PaddedSlab(mlir::Value input, llvm::ArrayRef<int64_t> sizes, int64_t channels);

  /// Of each spatial dimension, and then of the channels.
  const Shape &strides() const { return slabStrides; }

  Pointer copy(KernelBuilder &k, int64_t width, const SlabPlacement &placement) const;

private:
  void copyLine(KernelBuilder &k, int64_t width, const SlabPlacement &placement,
                const Pointer &line, Indices start) const;

  mlir::Value input;
  Shape sizes;
  int64_t channels;
  bool isPlanar;
  Shape slabStrides;
};

} // namespace castnn::cpu
