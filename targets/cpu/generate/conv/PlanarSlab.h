// Copies the part of a planar layer's input that one block needs into scratch, with its padding.
#pragma once

#include "compiler/generate/KernelBuilder.h"
#include "targets/cpu/schedule/PlanarSchedule.h"

namespace castnn::cpu {

/// Indices of a `PlanarShape`'s dimensions, as those of the layer's own, which have `sizes`.
Indices unjoined(const PlanarShape &shape, llvm::ArrayRef<Index> indices,
                 llvm::ArrayRef<int64_t> sizes);

/// A pool is separable: each line of its slab combines the input's lines under the window, which
/// leaves only the taps along the line.
class PlanarSlab {
public:
  PlanarSlab(KernelBuilder &k, graph::ProducerOp op, const PlanarShape &shape,
             const PlanarSchedule &schedule, int64_t lanes);

  /// Copies `count` channels of `image`, for the block whose first output is at `corner`.
  void copy(const Index &image, const Index &firstChannel, const Index &count,
            llvm::ArrayRef<Index> corner);

  /// Prefetches one of `parts` of what such a copy of a convolution's input would newly read.
  void prefetch(const Index &image, const Index &firstChannel, llvm::ArrayRef<Index> corner,
                const Index &part, int64_t parts) const;

  /// What one tap reads for a vector of outputs. The first three are counted within the slab.
  Val load(const Index &channel, const Index &line, const Index &column,
           llvm::ArrayRef<Index> taps) const;

private:
  /// Gives the floats of a line from a position on.
  using LineSource = llvm::function_ref<Val(const Index &x, Lanes)>;

  Val loadInput(const Index &image, const Index &channel, llvm::ArrayRef<Index> line,
                const Index &x, Lanes lanes) const;
  void fill(const Pointer &to, const Index &begin, const Index &end) const;
  void copyLine(const Pointer &line, const Index &firstOutput, LineSource source) const;
  void copyPooledLine(const Pointer &line, const Index &image, const Index &channel,
                      llvm::ArrayRef<Index> output) const;

  KernelBuilder &k;
  graph::ProducerOp op;
  const PlanarShape &shape;
  int64_t width;
  int64_t channels;
  graph::Combiner combiner;
  llvm::SmallVector<SlabAxis, 3> axes;
  Shape strides;
  int64_t planeStride;
  Pointer memory;
};

} // namespace castnn::cpu
