#include "targets/opencl/generate/TileGroup.h"

using namespace mlir;

namespace castnn::opencl {

TileGroup::TileGroup(KernelBuilder &k, const Gemm &gemm, const Sizes &sizes,
                     const SizeExpr &liveDepth)
    : steps(k.size(max(ceilDiv(ceilDiv(liveDepth, sizes.depth), sizes.splits), 1))), k(k),
      shape(gemm.shape), live(gemm.live), sizes(sizes),
      tiles(Box(sizes.splits) + flattened(live.batch) + tiled(flattened(live.rows), 0, sizes.rows) +
            tiled(Box(shape.columns, live.columns), 0, sizes.columns)),
      lastRow(lastOf(k, countOf(live.rows))) {}

void TileGroup::locate(const Index &group, const Index &local) {
  const Indices at = coordinatesIn(k, tiles, group);
  split = named(k, at[0], "split");
  firstStep = k.multiply(split, steps);
  batch = named(k, at[1], "batch");
  batchPosition = positionIn(k, live.batch, batch);
  firstRow = named(k, at[2], "tile_row") * sizes.rows;
  firstColumn = named(k, at[3], "tile_column") * sizes.columns;
  item = local;
}

Index TileGroup::clampRow(const Index &row) {
  return positionIn(k, live.rows, k.min(firstRow + row, lastRow));
}

Index TileGroup::clampColumn(const Index &column) {
  return k.min((firstColumn + column) / vectorLanes, (shape.columns - 1) / vectorLanes) *
         vectorLanes;
}

Val TileGroup::ownsRow(const Index &row) {
  return k.less(firstColumn, 1) & k.less(firstRow + row, lastRow + 1);
}

SmallVector<TileGroup::Copy> TileGroup::copiesOf(int64_t height, int64_t width) {
  SmallVector<Copy> copies;
  for (int64_t first = 0; first < height * width; first += sizes.groupSize) {
    const Index position = item + first;
    copies.push_back(
        {position / width % height, position % width, k.less(position, height * width)});
  }
  return copies;
}

void TileGroup::forEachPiece(int64_t width,
                             function_ref<void(const Index &, const Index &)> visit) {
  for (const Copy &piece : copiesOf(sizes.rows, ceilDiv(sizes.columns, width)))
    k.when(piece.isNeeded, [&] { visit(clampRow(piece.row), clampColumn(piece.column * width)); });
}

Accumulators TileGroup::placed(const Index &row, const Index &column, Val values) const {
  return {split * shape.batch + batch, firstRow + row, firstColumn + column, values};
}

void TileGroup::write(ArrayRef<Accumulators> all, const Pointer &shared, const Index &slice,
                      const AccumulatorWriter &writer) {
  constexpr int64_t mostUnrolledSlices = 8;
  if (sizes.slices == 1)
    return writer(llvm::map_to_vector(
        all, [&](const Accumulators &own) { return placed(own.row, own.column, own.values); }));

  const Shape layout = {sizes.slices, sizes.rows, sizes.columns};
  const Type type = all.front().values.elementType();
  for (const Accumulators &own : all)
    (shared + linearize({slice, own.row, own.column}, layout))
        .storeVector(bitcast(own.values, shared.elementType()), wholeVector);
  barrier(k);

  const SmallVector<Copy> shares = copiesOf(sizes.rows, sizes.columns / vectorLanes);
  auto total = [&](const Copy &share) {
    auto partOf = [&](const Index &number) {
      const Index at = linearize({number, share.row, share.column * vectorLanes}, layout);
      return bitcast((shared + at).loadVector(wholeVector), type);
    };
    auto add = [&](const Index &s, const Vals &sum) { return Vals{sum[0] + partOf(s + 1)}; };
    const Vals sum =
        repeat(k, "s", sizes.slices - 1, sizes.slices <= mostUnrolledSlices, {partOf(0)}, add);
    return placed(share.row, share.column * vectorLanes, sum[0]);
  };
  // Either all work-items have all shares, or there is at most one for each.
  k.when(shares.back().isNeeded, [&] { writer(llvm::map_to_vector(shares, total)); });
}

} // namespace castnn::opencl
