// What all tiled GEMM kernels share: which tile a work-group has, its edges, and its slices' sum.
#pragma once

#include "targets/opencl/generate/Gemm.h"

namespace castnn::opencl {

class TileGroup {
public:
  /// As in `Tile` and `GemmSchedule`.
  struct Sizes {
    int64_t rows, columns, depth, slices, groupSize, splits;
  };

  /// One of the accesses by which the group covers a block of `height` x `width` vectors: where it
  /// falls, and whether it does, as the last may not.
  struct Copy {
    Index row, column;
    Val isNeeded;
  };

  TileGroup(KernelBuilder &k, const Gemm &gemm, const Sizes &sizes, const SizeExpr &liveDepth);

  SizeExpr count() const { return countOf(tiles); }
  /// Comes before all that follows.
  void locate(const Index &group, const Index &local);

  Index firstTerm(const Index &step) const { return (firstStep + step) * sizes.depth; }
  /// From the tile's rows and columns to positions within the bounds. Those past the edge repeat
  /// the last, and their accumulators are dropped.
  Index clampRow(const Index &row);
  Index clampColumn(const Index &column);
  /// Whether a row exists, and no tile to the left of this one has it.
  Val ownsRow(const Index &row);

  llvm::SmallVector<Copy> copiesOf(int64_t height, int64_t width);

  /// Shares out the tile's rows, in pieces of `width` columns, and gives where each starts.
  void forEachPiece(int64_t width,
                    llvm::function_ref<void(const Index &row, const Index &column)> visit);

  /// `all` have the tile's own rows and columns. With slices, each puts its accumulators into
  /// `shared`, which must be free, and the group shares out adding them up.
  void write(llvm::ArrayRef<Accumulators> all, const Pointer &shared, const Index &slice,
             const AccumulatorWriter &writer);

  Index steps, batchPosition, item;

private:
  Accumulators placed(const Index &row, const Index &column, Val values) const;

  KernelBuilder &k;
  const GemmShape shape;
  const LiveGemm live;
  const Sizes sizes;
  /// Splits, batch, and tiles down and across.
  const Box tiles;
  const Index lastRow;
  Index split, firstStep, batch, firstRow, firstColumn;
};

} // namespace castnn::opencl
