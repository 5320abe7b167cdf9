// Matmuls as GEMMs, and convolutions as implicit GEMMs or by Winograd's algorithm.
#pragma once

#include "compiler/generate/CompressedMatrices.h"
#include "targets/opencl/generate/Gemm.h"
#include "targets/opencl/generate/Packing.h"
#include "targets/opencl/schedule/BlockSchedule.h"
#include "targets/opencl/schedule/Variants.h"

namespace castnn::opencl {

/// Generates the variants of one conv or matmul, which share its packed weights.
class GemmLayer {
public:
  GemmLayer(PlanBuilder &plan, graph::ProducerOp op);

  /// Adds the launches of `variant`, and if asked to, of plainer ones for lesser devices.
  void add(const Variant &variant, bool withFallbacks);
  /// The same for a matmul whose weights have runs.
  void add(const BlockSchedule &schedule);

private:
  /// The columns from `first` on, for a right matrix that is too large for one buffer.
  struct Part {
    int64_t first, columns;
    /// For a constant, one of these two.
    Weights weights;
    std::optional<CompressedMatrices> compressed;
    /// For weights in int8 packs.
    Weights corrections;
  };

  const std::vector<Part> &directParts();
  Gemm gemmOf(const Part &part) const;
  SizeExpr liveColumnsOf(const Part &part) const;
  /// Puts weights where the launches of every alternative can take them.
  Weights packEarly(llvm::function_ref<HostTensor()> makeTensor);
  Indices rightIndices(const Index &batch, const Index &term, const Index &column) const;
  Indices resultIndices(const Index &batch, const Index &row, const Index &column) const;
  Val loadLeft(KernelBuilder &k, const Index &batch, const Index &row, const Index &term,
               Lanes lanes) const;
  /// Takes the input's zero point out of the accumulators of int8 packs.
  llvm::SmallVector<Accumulators> corrected(KernelBuilder &k, const Part &part,
                                            llvm::ArrayRef<Accumulators> all) const;
  RightLoader rightLoader(KernelBuilder &k, const Part &part) const;
  void writeResults(KernelBuilder &k, const Part &part, llvm::ArrayRef<Accumulators> all) const;

  PlanBuilder &plan;
  mutable graph::ProducerOp op;
  mutable graph::ConvOp conv;
  const mlir::Value left, right;
  const Layer layer;
  const LiveGemm live;
  const mlir::Type accumulatorType;
  /// Weights go at the start of this block, which comes before all launches.
  mlir::Block *const firstBlock;
  std::vector<Part> parts;
  Weights winogradTaps;
};

} // namespace castnn::opencl
