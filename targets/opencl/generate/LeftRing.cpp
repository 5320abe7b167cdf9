#include "targets/opencl/generate/LeftRing.h"

#include "targets/opencl/generate/Packs.h"

using namespace mlir;

namespace castnn::opencl {

LeftRing::LeftRing(KernelBuilder &k, const Gemm &gemm, const MmaTile &tile, GemmOperands &operands,
                   TileGroup &group, Pointer stages)
    : k(k), hasNearRows(gemm.hasNearRows), tile(tile), operands(operands), group(group),
      stages(std::move(stages)) {}

void LeftRing::fill() {
  for (int64_t step = 0; step + 1 < tile.stages; ++step)
    startCopies(step);
}

void LeftRing::enter(const Index &step) {
  awaitCopies(k, tile.stages - 2);
  barrier(k);
  startCopies(step + (tile.stages - 1));
}

// A swizzle spreads the eight rows that a warp reads at once over all banks.
Pointer LeftRing::at(const Index &step, const Index &row, const Index &vector) const {
  // Local memory's banks repeat after so many vectors.
  constexpr int64_t bankVectors = 8;
  const int64_t period = std::min(bankVectors, tile.depth / vectorLanes);
  const Val swizzled =
      k.value(vector % period) ^ k.value(row % bankVectors / (bankVectors / period));
  const Index moved = vector / period * period + k.bind(swizzled, 0, period - 1);
  return stages + (step % tile.stages * tile.stage() + row * tile.depth + moved * vectorLanes);
}

// Neighbouring work-items take what lies near in memory.
SmallVector<TileGroup::Copy> LeftRing::copies() {
  if (!hasNearRows)
    return group.copiesOf(tile.rows, tile.depth / vectorLanes);
  SmallVector<TileGroup::Copy> transposed = group.copiesOf(tile.depth / vectorLanes, tile.rows);
  for (TileGroup::Copy &copy : transposed)
    std::swap(copy.row, copy.column);
  return transposed;
}

void LeftRing::startCopies(const Index &step) {
  const Index first = group.firstTerm(step);
  k.when(k.less(step, group.steps), [&] {
    for (const TileGroup::Copy &copy : copies())
      k.when(copy.isNeeded, [&] {
        operands.copyLeft(at(step, copy.row, copy.column), group.batchPosition,
                          group.clampRow(copy.row), first + copy.column * vectorLanes);
      });
  });
  commitCopies(k);
}

} // namespace castnn::opencl
