// Matmuls as GEMMs, and convolutions as implicit GEMMs or by Winograd's algorithm.
#pragma once

#include "compiler/generate/CompressedMatrices.h"
#include "targets/opencl/generate/MmaKernel.h"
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
  /// Those for tensor cores. `onCores` is this layer.
  void add(const MmaLayer &onCores, const MmaSchedule &schedule,
           PrologueEmitter prologue = nullptr);
  /// Those for a device with `cl_khr_fp16`.
  void addInFp16(bool usesLocalMemory);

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
  Gemm gemmInPacks(const Part &part, MmaInput input) const;
  SizeExpr liveColumnsOf(const Part &part) const;
  /// Puts weights where the launches of every alternative can take them.
  Weights packEarly(llvm::function_ref<HostTensor()> makeTensor);
  Indices rightIndices(const Index &batch, const Index &term, const Index &column) const;
  Indices resultIndices(const Index &batch, const Index &row, const Index &column) const;
  /// The indices of an element of the left operand, and whether that is no padding.
  std::pair<Indices, Val> locateLeft(KernelBuilder &k, const Index &batch, const Index &row,
                                     const Index &first) const;
  Val loadLeft(KernelBuilder &k, const Index &batch, const Index &row, const Index &term,
               Lanes lanes) const;
  RightLoader rightLoader(KernelBuilder &k, const Part &part) const;
  PackLocator rightLocator(KernelBuilder &k, const Part &part, MmaInput input) const;

  // Results: GemmResults.cpp
  Indices resultStart(KernelBuilder &k, const Part &part, const Accumulators &accumulators) const;
  /// Takes the input's zero point out of the accumulators of int8 packs.
  llvm::SmallVector<Accumulators> corrected(KernelBuilder &k, const Part &part,
                                            llvm::ArrayRef<Accumulators> all) const;
  void writeResults(KernelBuilder &k, const Part &part, llvm::ArrayRef<Accumulators> all) const;
  /// The same for the many results of a warp's lane, of which the first has the least row and
  /// column.
  void writeWarpResults(KernelBuilder &k, const Part &part, llvm::ArrayRef<Accumulators> all) const;
  void prefetchShortcuts(KernelBuilder &k, const Part &part, TileGroup &group) const;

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
