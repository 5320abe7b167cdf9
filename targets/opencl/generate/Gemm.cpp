// Puts a GEMM's tiled kernels into a choice, and adds up the partial sums of split-K.
#include "targets/opencl/generate/Gemm.h"

using namespace mlir;

namespace castnn::opencl {

PartialSums::PartialSums(PlanBuilder &plan, const GemmShape &shape, Type type, int64_t splits)
    : shape(shape), splits(splits),
      buffer(plan.opWorkspace().reserve("sums", type, product(layout()))) {}

Shape PartialSums::layout() const {
  return {splits * shape.batch, shape.rows, roundUp(shape.columns, vectorLanes)};
}

Val PartialSums::load(const Pointer &bound, const Index &batch, const Index &row,
                      const Index &column, Lanes lanes) const {
  Val total;
  for (int64_t split = 0; split < splits; ++split) {
    const Index at = linearize({batch + split * shape.batch, row, column}, layout());
    const Val part = (bound + at).load(lanes);
    total = total ? total + part : part;
  }
  return total;
}

static void addTiles(PlanBuilder &plan, Operation *op, const Gemm &gemm, ArrayRef<Tile> tiles,
                     int64_t splits) {
  addChoice(plan, tiles.size(),
            [&](size_t number) { addTileKernel(plan, op, gemm, {tiles[number], splits}); });
}

static Gemm writingTo(const PartialSums &partial, Gemm gemm) {
  gemm.prefetch = nullptr;
  gemm.result = [&](KernelBuilder &k) {
    return [&k, memory = partial.bind(k), layout = partial.layout()](ArrayRef<Accumulators> all) {
      for (const Accumulators &accumulators : all)
        k.when(k.less(accumulators.row, layout[1]) & k.less(accumulators.column, layout[2]), [&] {
          (memory + linearize({accumulators.batch, accumulators.row, accumulators.column}, layout))
              .storeVector(accumulators.values, wholeVector);
        });
    };
  };
  return gemm;
}

void addSplitKGemm(PlanBuilder &plan, Operation *op, const Gemm &gemm, ArrayRef<Tile> tiles,
                   const PartialSums &partial) {
  addTiles(plan, op, writingTo(partial, gemm), tiles, partial.splits);
}

void addGemm(PlanBuilder &plan, Operation *op, const Gemm &gemm, ArrayRef<Tile> tiles,
             int64_t splits) {
  addSplit(plan, op, gemm, splits,
           [&](const Gemm &part) { addTiles(plan, op, part, tiles, splits); });
}

void addSplit(PlanBuilder &plan, Operation *op, const Gemm &gemm, int64_t splits,
              function_ref<void(const Gemm &)> addKernels) {
  if (splits == 1)
    return addKernels(gemm);
  const OpWorkspace::Scope scope = plan.opWorkspace().scope();
  const PartialSums partial(plan, gemm.shape, gemm.accumulatorType, splits);
  addKernels(writingTo(partial, gemm));

  const Lanes lanes = wholeVector;
  const LiveGemm &live = gemm.live;
  const Box results =
      flattened(live.batch) + flattened(live.rows) + Box(gemm.shape.columns, live.columns);
  KernelBuilder k(plan, op, "add_splits");
  launchOver(k, tiled(results, 2, vectorLanes), [&](const Indices &at) {
    const Index column = at[2] * vectorLanes;
    const Val total = partial.load(partial.bind(k), at[0], at[1], column + lanes.index(), lanes);
    gemm.result(k)(Accumulators{at[0], at[1], column, total});
  });
}

} // namespace castnn::opencl
