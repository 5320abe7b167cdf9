// The one GEMM generator, tiled and optionally split-K, for matmuls, implicit GEMM and Winograd.
#pragma once

#include "targets/opencl/generate/Layers.h"
#include "targets/opencl/generate/WorkItems.h"
#include "targets/opencl/schedule/GemmSchedule.h"

namespace castnn::opencl {

/// Gives the left matrix's element, or with `lanes` the four from `term` on. For both loaders,
/// `batch` and `row` are positions within the bounds.
using LeftLoader =
    std::function<Val(const Index &batch, const Index &row, const Index &term, Lanes lanes)>;
/// Gives the four elements of the right matrix from `column` on. Those past its edge may be
/// anything.
using RightLoader = std::function<Val(const Index &batch, const Index &term, const Index &column)>;

/// The accumulators of four neighbouring columns. They may lie outside the result, in whole or in
/// part. `batch` and `row` number those of a run, with no gaps; see `positionIn`.
struct Accumulators {
  Index batch, row, column;
  Val values;
};
/// Gets many at once, so that it can start all its loads before its first store.
using AccumulatorWriter = std::function<void(llvm::ArrayRef<Accumulators>)>;

/// Some terms of a work-item's rows and its four columns. All are positions within the bounds.
struct Run {
  Index batch;
  Indices rows;
  Index term, column;
};
/// Adds the products of a whole run to each row's accumulators.
using RunAccumulator = std::function<Vals(const Run &, Vals)>;

/// Where four packs lie in memory: neighbours in a row of either matrix. They are zeros unless
/// `inside`.
struct PackAddress {
  Pointer pointer;
  Val inside;
};
using PackLocator =
    std::function<PackAddress(const Index &batch, const Index &down, const Index &across)>;

class TileGroup;

/// Each function is called once for each kernel, and gives that kernel's way to reach the data.
struct Gemm {
  /// Starts the kernels' names.
  llvm::StringRef kind;
  GemmShape shape;
  LiveGemm live;
  /// f32 or i32. Loaders convert to it.
  mlir::Type accumulatorType;
  std::function<LeftLoader(KernelBuilder &)> left;
  std::function<RightLoader(KernelBuilder &)> right;
  std::function<AccumulatorWriter(KernelBuilder &)> result;
  /// Whether each term is a pack of four int8.
  bool packsInt8 = false;
  /// In place of `right`, for the tiles of a `BlockSchedule`.
  std::function<RunAccumulator(KernelBuilder &)> runs;
  /// Null unless the matrix is stored in the packs that the kernel takes.
  std::function<PackLocator(KernelBuilder &)> leftPacks, rightPacks;
  /// `leftPacks` finds uint8.
  bool hasUnsignedPacks = false;
  /// A term of neighbouring rows lies closer together in memory than neighbouring terms do.
  bool hasNearRows = false;
  /// If not null, asks early for what `result` will read for a group's tile.
  std::function<void(KernelBuilder &, TileGroup &)> prefetch;
};

/// The partial sums of split-K, in the per-op workspace, as splits x batch x rows x columns, with
/// the columns rounded up to four.
struct PartialSums {
  PartialSums(PlanBuilder &plan, const GemmShape &shape, mlir::Type type, int64_t splits);

  GemmShape shape;
  int64_t splits;
  OpBuffer buffer;

  Shape layout() const;
  Pointer bind(KernelBuilder &k) const { return k.opBuffer(buffer); }
  /// The total over the splits.
  Val load(const Pointer &bound, const Index &batch, const Index &row, const Index &column,
           Lanes lanes = {}) const;
};

/// Calls `addKernels` with `gemm`. With `splits` as in `GemmSchedule`, that one writes partial
/// sums, and a last launch adds them up.
void addSplit(PlanBuilder &plan, mlir::Operation *op, const Gemm &gemm, int64_t splits,
              llvm::function_ref<void(const Gemm &)> addKernels);

/// Adds the launches of `gemm`, on the tiles in order of preference.
void addGemm(PlanBuilder &plan, mlir::Operation *op, const Gemm &gemm, llvm::ArrayRef<Tile> tiles,
             int64_t splits);

/// The same, but leaves the partial sums in `partial` and does not use `gemm.result`.
void addSplitKGemm(PlanBuilder &plan, mlir::Operation *op, const Gemm &gemm,
                   llvm::ArrayRef<Tile> tiles, const PartialSums &partial);

/// One launch. Split `s` of batch `b` reaches the writer as batch `s * shape.batch + b`.
void addTileKernel(PlanBuilder &plan, mlir::Operation *op, const Gemm &gemm,
                   const GemmSchedule &schedule, bool inFp16 = false);

/// One launch that multiplies in fp16.
void addHalfGemm(PlanBuilder &plan, mlir::Operation *op, const Gemm &gemm, bool usesLocalMemory);

} // namespace castnn::opencl
