// A GEMM that multiplies in fp16, for devices with `cl_khr_fp16`. Each step's sums are fp16 too,
// and go into fp32 accumulators. Results that may have left fp16's range are computed again.
#include "compiler/generate/BlockedSum.h"
#include "targets/opencl/generate/GemmOperands.h"

#include <cfloat>

using namespace mlir;

namespace castnn::opencl {

/// Depths count packs.
constexpr Tile stagedTile = {64, 64, 16, 4, 4, 1, Staging::Single, true};
constexpr Tile unstagedTile = {16, 32, 8, 4, 4, 1, Staging::None};

/// An overflow leaves infinity or NaN. Denormal products matter only if all four sums are tiny.
static Val isTrusted(Val sums) {
  constexpr double leastSum = 0x1p-10;
  const Val sizes = abs(sums);
  Val largest = extractLane(sizes, 0);
  for (int64_t lane = 1; lane < vectorLanes; ++lane)
    largest = max(largest, extractLane(sizes, lane));
  return (largest >= leastSum) & (largest <= FLT_MAX);
}

static Val sumsInFloat32(KernelBuilder &k, const Gemm &gemm, GemmOperands &operands,
                         const Accumulators &at) {
  const LiveGemm &live = gemm.live;
  const Index batch = positionIn(k, live.batch, at.batch);
  const Index row = positionIn(k, live.rows, k.min(at.row, lastOf(k, countOf(live.rows))));
  const Index column =
      k.min(at.column / vectorLanes, (gemm.shape.columns - 1) / vectorLanes) * vectorLanes;
  const int64_t run = operands.leftLanes().count;
  auto add = [&](const Index &number, Vals sums) {
    const Val left = operands.left(batch, row, number * run);
    for (int64_t term = 0; term < run; ++term)
      sums[0] =
          fma(extractLane(left, term), operands.right(batch, number * run + term, column), sums[0]);
    return sums;
  };
  return BlockedSum::ofProducts(k.f32()).loop(k, {"term", 0, k.size(ceilDiv(live.depth, run))}, run,
                                              {at.values.like(0)}, add)[0];
}

void addHalfGemm(PlanBuilder &plan, Operation *op, const Gemm &gemm, bool usesLocalMemory) {
  Gemm guarded = gemm;
  guarded.result = [&](KernelBuilder &k) {
    return [&k, &gemm, exact = GemmOperands(k, gemm),
            write = gemm.result(k)](ArrayRef<Accumulators> all) mutable {
      SmallVector<Accumulators> checked(all);
      for (Accumulators &at : checked)
        at.values = k.branch(
            isTrusted(at.values), [&] { return Vals{at.values}; },
            [&] { return Vals{sumsInFloat32(k, gemm, exact, at)}; })[0];
      write(checked);
    };
  };
  addTileKernel(plan, op, guarded, {usesLocalMemory ? stagedTile : unstagedTile}, /*inFp16=*/true);
}

} // namespace castnn::opencl
