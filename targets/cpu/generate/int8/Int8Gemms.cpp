// The kernels for int8 matmuls and convolutions: each task stages its input, and then runs a
// Goto/BLIS-style GEMM on it, an implicit GEMM for windows.
#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/conv/DirectConv.h"
#include "targets/cpu/generate/int8/EpiloguePrefetch.h"
#include "targets/cpu/generate/int8/Int8Kernels.h"
#include "targets/cpu/generate/int8/LargePairs.h"
#include "targets/cpu/generate/int8/PackedInt8.h"
#include "targets/cpu/schedule/Int8Schedule.h"

using namespace mlir;

namespace castnn::cpu {

/// Emits `stage`, to run unless the task before has left the same input staged.
static void stageOnce(KernelBuilder &k, const GemmSchedule &schedule, const GemmTask &task,
                      function_ref<void()> stage) {
  bool rowsRepeat = !schedule.keepsColumns ||
                    (!schedule.shape.live && schedule.lineTasks * schedule.tileTasks == 1);
  if (!rowsRepeat || schedule.columnTasks == 1)
    return stage();
  Val follows = k.follows();
  k.when(~(follows & k.less(0, task.blocks.begin)), stage);
}

namespace {

/// A GEMM whose left operand is plain rows: a matmul, or a pointwise convolution.
struct RowGemm {
  void emit(KernelBuilder &k, const GemmTask &task, const Index &matrix) const {
    Span rows = rowsOf(k, schedule.tiling, task.tiles);
    bool readsInPlace = microkernel.readsInputAsStored() && rowStride && elementStride == 1 &&
                        depth % microkernel.group() == 0;
    std::optional<LargePairs> large;
    if (microkernel.hasSmallPairs())
      large.emplace(k, op, schedule, microkernel,
                    LargePairs::Sizes{schedule.maxRowsPerTask(), schedule.maxRowsPerTask()});
    Pointer staged = readsInPlace
                         ? Pointer()
                         : microkernel.stagingArea(k, schedule.maxRowsPerTask() * stagedStride());
    if (staged)
      stageOnce(k, schedule, task, [&] {
        stageRows(k, staged, rows);
        if (large)
          large->takeOut(staged, rows.end - rows.begin, stagedStride());
      });
    auto row = [&](const Index &, const Index &number) {
      return staged ? staged + (number - rows.begin) * stagedStride() : input(number);
    };

    Pointer panels = weights.panels(k, matrix);
    Index firstColumn;
    auto beginBlock = [&](const Index &block) {
      firstColumn = block * schedule.blockWidth();
      if (!large)
        return;
      large->beginBlock(panels, block);
      k.loop({"y", 0, rows.end - rows.begin}, [&](const Index &number) {
        large->multiplyRow(number, [&](const Index &) { return number; });
      });
    };
    auto finish = [&](const Index &, const Index &number, const Index &column, Val accumulators,
                      Lanes lanes) {
      if (large)
        accumulators = accumulators + large->missing(number - rows.begin, column);
      storeElements(k, op, output(number, column + lanes.index()), accumulators, lanes);
    };
    auto prefetchTile = [&](const Index &, const Index &tile) {
      if (readsLargeTensor(op) && schedule.strips() > 1)
        prefetchEpilogues(k, rowsOf(k, schedule.tiling, {tile, tile + 1}), firstColumn);
    };
    multiplyBlocks(k, isa, schedule, task,
                   {.row = row,
                    .depth = {{schedule.shape.depth, microkernel.group()}},
                    .panels = panels,
                    .finish = finish,
                    .finishIsHeavy = isHeavy(op->getRegion(0)),
                    .microkernel = &microkernel,
                    .starts = weights.starts(k, matrix),
                    .beforeTile = prefetchTile,
                    .beforeBlock = beginBlock});
  }

  void prefetchEpilogues(KernelBuilder &k, const Span &rows, const Index &firstColumn) const {
    int64_t line = elementsPerCacheLine(graph::typeOf(op->getResult(0)).getElementType());
    Index end = k.min(firstColumn + schedule.blockWidth(), schedule.shape.columns);
    k.loop({"ahead", firstColumn, end, line}, [&](const Index &column) {
      k.loop({"y", rows.begin, rows.end},
             [&](const Index &number) { prefetchEpilogue(k, op, output(number, column)); });
    });
  }

  /// Rows that are a multiple of this apart would all fall into the same sets of the cache.
  int64_t stagedStride() const {
    constexpr int64_t conflictingSteps = 512;
    return depth + (depth % (conflictingSteps * microkernel.group()) == 0
                        ? cacheLineFloats * microkernel.group()
                        : 0);
  }

  void stageRows(KernelBuilder &k, const Pointer &staged, const Span &rows) const {
    SizeExpr length = llvm::isa<graph::MatMulOp>(*op) ? graph::limitsOf(op).count() : depth;
    if (elementStride == 1 && rowStride == depth && stagedStride() == depth && length == depth)
      return microkernel.stage(k, staged, input(rows.begin), (rows.end - rows.begin) * depth);
    k.loop({"y", rows.begin, rows.end}, [&](const Index &number) {
      microkernel.stage(k, staged + (number - rows.begin) * stagedStride(), input(number),
                        k.size(length), elementStride);
    });
  }

  graph::ProducerOp op;
  const InstructionSet &isa;
  const Int8Microkernel &microkernel;
  const GemmSchedule &schedule;
  const PackedInt8 &weights;
  /// In elements, of the left operand. Its rows need not be evenly spaced.
  int64_t depth;
  int64_t elementStride;
  std::optional<int64_t> rowStride;
  function_ref<Pointer(const Index &row)> input;
  function_ref<Indices(const Index &row, const Index &column)> output;
};

} // namespace

void generateInt8MatMul(graph::MatMulOp op, const GemmSchedule &schedule, const InstructionSet &isa,
                        PlanBuilder &plan) {
  Box batches = graph::boxOf(op).dropBack(2);
  Box rows = graph::boxOf(op).dropBack(1).takeBack(1);
  int64_t depth = graph::shapeOf(op.getLhs()).back();
  Int8Microkernel microkernel(schedule.instruction, isa.lanes, op.getZeroPointAttr());
  DistinctMatrices rhs(op.getRhs());
  PackedInt8 weights(plan, op, microkernel, op.getRhs(), rhs.layout(schedule.panelWidth), {depth},
                     rhs, rhs.liveIn(op));

  KernelBuilder k(plan, op, "matmul");
  GemmTask task = beginTask(k, schedule, batches.count(), isa);
  Indices batch = k.delinearize(task.batch, batches);
  auto input = [&](const Index &row) {
    return k.at(op.getLhs(), joined(batch, {k.delinearize(row, rows)[0], 0}));
  };
  auto output = [&](const Index &row, const Index &column) {
    return joined(batch, {k.delinearize(row, rows)[0], column});
  };
  Shape strides = stridesOf(op.getLhs());
  std::optional<int64_t> rowStride =
      rows.isPrefix() ? std::optional(strides.end()[-2]) : std::nullopt;
  RowGemm{op, isa, microkernel, schedule, weights, depth, strides.back(), rowStride, input, output}
      .emit(k, task, rhs.numberAt(batch));
  k.launch();
}

void generateInt8Pointwise(graph::ConvOp op, const GemmSchedule &schedule,
                           const InstructionSet &isa, PlanBuilder &plan) {
  ConvShape shape = convShapeOf(op);
  ArrayRef<int64_t> positions = op.getType().getShape().drop_back();
  Int8Microkernel microkernel(schedule.instruction, isa.lanes, op.getZeroPointAttr());
  PackedInt8 weights =
      PackedInt8::ofFilter(plan, op, microkernel, schedule.panelWidth, {shape.inputChannels});

  KernelBuilder k(plan, op, "pointwise");
  GemmTask task = beginTask(k, schedule, shape.groups, isa);
  auto input = [&](const Index &row) {
    return k.at(op.getInput(),
                windowCorner(shape, k.delinearize(row, shape.positions()), task.batch));
  };
  auto output = [&](const Index &row, const Index &column) {
    return joined(k.delinearize(row, shape.positions()),
                  task.batch * shape.outputChannels + column);
  };
  Shape strides = stridesOf(op.getInput());
  Indices anyPosition = delinearize(domainIndices(product(positions))[0], positions);
  std::optional<int64_t> rowStride = dot(windowCorner(shape, anyPosition, 0), strides).strideOf(0);
  if (!shape.positions().isPrefix())
    rowStride.reset();
  RowGemm{op,        isa,   microkernel, schedule, weights, shape.inputChannels, strides.back(),
          rowStride, input, output}
      .emit(k, task, task.batch);
  k.launch();
}

void generateInt8DirectConv(graph::ConvOp op, const DirectSchedule &schedule,
                            const InstructionSet &isa, PlanBuilder &plan) {
  ConvShape shape = convShapeOf(op);
  Int8Microkernel microkernel(schedule.gemm.instruction, isa.lanes, op.getZeroPointAttr());

  // The last step of a run may take some elements of the next position, whose weights are zero.
  Shape sizes = schedule.slab;
  sizes.push_back(shape.inputChannels);
  Shape strides = denseStrides(sizes);
  int64_t run = windowRun(shape);
  SmallVector<DepthLoop> depth;
  for (auto [dim, stride] : llvm::zip(shape.dims, strides))
    depth.push_back({dim.window, dim.dilation * stride});
  depth.back().extent /= run / shape.inputChannels;
  depth.push_back({ceilDiv(run, microkernel.group()), microkernel.group()});

  bool stepsFirst =
      !microkernel.instruction.byLane && !microkernel.hasSmallPairs() &&
      shape.inputChannels * shape.dims.back().stride < leastUnrolledDistance * microkernel.group();
  if (stepsFirst)
    std::rotate(depth.begin(), depth.end() - 1, depth.end());
  PackedInt8 weights =
      PackedInt8::ofFilter(plan, op, microkernel, schedule.gemm.panelWidth, {run, stepsFirst});

  KernelBuilder k(plan, op, "conv");
  GemmTask task = beginTask(k, schedule.gemm, schedule.gemm.shape.sizes().batch, isa);
  DirectRows rows(k, shape, schedule, task);
  SlabPlacement placement = rows.placeSlab();
  Pointer slab = microkernel.stagingArea(k, product(sizes));
  int64_t lineRows = schedule.gemm.maxRowsPerTask();
  std::optional<LargePairs> large;
  if (microkernel.hasSmallPairs())
    large.emplace(k, op, schedule.gemm, microkernel,
                  LargePairs::Sizes{product(schedule.slab),
                                    schedule.gemm.maxLinesPerTask() * lineRows,
                                    run / shape.inputChannels});
  stageOnce(k, schedule.gemm, task, [&] {
    microkernel.stageSlab(k, slab, op.getInput(), schedule.slab, shape.inputChannels, placement);
    if (large)
      large->takeOut(slab, product(schedule.slab), shape.inputChannels);
  });

  Pointer panels = weights.panels(k, rows.group());
  Span ownRows = rowsOf(k, schedule.gemm.tiling, task.tiles);
  auto rowInTask = [&](const Index &line, const Index &number) {
    return (line - task.lines.begin) * lineRows + number - ownRows.begin;
  };
  auto multiplyLargePairs = [&](const Index &block) {
    if (!large)
      return;
    Shape runs;
    Shape distances;
    for (const DepthLoop &loop : ArrayRef(depth).drop_back()) {
      runs.push_back(loop.extent);
      distances.push_back(loop.stride / shape.inputChannels);
    }
    large->beginBlock(panels, block);
    k.loop({"line", task.lines.begin, task.lines.end}, [&](const Index &line) {
      k.loop({"x", ownRows.begin, ownRows.end}, [&](const Index &number) {
        Shape pixelStrides = denseStrides(schedule.slab);
        pixelStrides.push_back(0);
        Index corner = rows.offsetInSlab(line, number, placement.origin, pixelStrides);
        large->multiplyRow(rowInTask(line, number), [&](const Index &which) {
          return corner + dot(delinearize(which, runs), distances);
        });
      });
    });
  };
  auto row = [&](const Index &line, const Index &number) {
    return slab + rows.offsetInSlab(line, number, placement.origin, strides);
  };
  auto finish = [&](const Index &line, const Index &number, const Index &column, Val accumulators,
                    Lanes lanes) {
    if (large)
      accumulators = accumulators + large->missing(rowInTask(line, number), column);
    storeElements(k, op, rows.inResult(line, number, column + lanes.index()), accumulators, lanes);
  };
  multiplyBlocks(k, isa, schedule.gemm, task,
                 {.row = row,
                  .depth = depth,
                  .panels = panels,
                  .finish = finish,
                  .finishIsHeavy = isHeavy(op.getEpilogue()),
                  .microkernel = &microkernel,
                  .starts = weights.starts(k, rows.group()),
                  .beforeBlock = multiplyLargePairs});
  k.launch();
}

} // namespace castnn::cpu
