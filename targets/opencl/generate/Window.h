// The sums of pools and depthwise convolutions. A work-item takes four channels of a short run of
// neighbouring results, whose windows share their loads.
#pragma once

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/CompressedMatrices.h"
#include "targets/opencl/generate/Generators.h"

namespace castnn::opencl {

struct Window {
  llvm::ArrayRef<int64_t> sizes;
  WindowSteps steps;
};

class WindowSums {
public:
  WindowSums(PlanBuilder &plan, KernelBuilder &k, graph::ProducerOp op, int64_t run);

  /// Those of the run that starts at `result`, before the epilogue.
  Vals sumsFrom(const Indices &result, bool unrolls = false);
  /// The part of that from one line of the window, for a run of one.
  Val sumOfLine(const Indices &result, const Index &line);

private:
  void packFilter(PlanBuilder &plan);
  Val identity();
  Indices filterIndices(const Index &channel, const Index &tap) const;
  Val weightAt(const Index &channel, const Index &tap);
  Val inputAt(const Indices &at);
  /// Adds the taps along the window's last dimension, at position `line` of the others.
  Vals addLine(const Indices &result, const Index &line, Vals accumulators);

  KernelBuilder &k;
  graph::ProducerOp op;
  graph::ConvOp conv;
  const mlir::Value input;
  const Window window;
  const llvm::ArrayRef<int64_t> shape;
  const mlir::Type type;
  const graph::Combiner combiner;
  /// The window's last dimension, along which the runs lie.
  const size_t last;
  const Lanes lanes;
  const int64_t run;
  /// Where the padding starts in each spatial dimension.
  const Indices inputSizes;
  std::function<Pointer(llvm::ArrayRef<Index>)> packedFilter;
  std::optional<CompressedMatrices> compressed;
  std::optional<CompressedMatrices::Bound> compressedFilter;
};

} // namespace castnn::opencl
