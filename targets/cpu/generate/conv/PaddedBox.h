// Copies a box of a convolution's input into scratch memory, with zeros where it lies outside.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::cpu {

/// The part of the input that a task copies.
struct BoxPlacement {
  /// The input's indices at the box's first corner, which may lie outside it.
  Indices origin;
  /// Both are spatial: how much of the box this task needs, and where the input ends.
  Indices sizes;
  Indices inputSizes;
};

/// The copy keeps the input's own order: channels-last (NHWC), or else a plane for each channel.
class PaddedBox {
public:
  /// `sizes` are spatial. The box has `channels` of the input's channels.
  PaddedBox(mlir::Value input, llvm::ArrayRef<int64_t> sizes, int64_t channels);

  /// Of each spatial dimension, and then of the channels.
  const Shape &strides() const { return boxStrides; }

  Pointer copy(KernelBuilder &k, int64_t width, const BoxPlacement &placement) const;

private:
  void copyLine(KernelBuilder &k, int64_t width, const BoxPlacement &placement, const Pointer &line,
                Indices start) const;

  mlir::Value input;
  Shape sizes;
  int64_t channels;
  bool isPlanar;
  Shape boxStrides;
};

} // namespace castnn::cpu
