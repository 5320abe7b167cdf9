// The kernels for matmuls and convolutions of bytes: stage a task's input, and then multiply.
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Shapes.h"
#include "compiler/generate/cpu/conv/DirectConv.h"
#include "compiler/generate/cpu/integer/IntegerKernels.h"
#include "compiler/generate/cpu/integer/LargePairs.h"
#include "compiler/generate/cpu/integer/PackedBytes.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/select/IntegerSchedule.h"

using namespace mlir;

namespace castnn::cpu {

/// Emits `stage`, to run unless the task before has left the same input staged.
static void stageOnce(KernelBuilder &k, const ContractionSchedule &schedule,
                      const ContractionTask &task, function_ref<void()> stage) {
  bool rowsRepeat = !schedule.keepsColumns || schedule.lineTasks * schedule.tileTasks == 1;
  if (!rowsRepeat || schedule.columnTasks == 1)
    return stage();
  Val follows = k.follows();
  k.when(~(follows & k.less(0, task.blocks.begin)), stage);
}

namespace {

/// A product whose left operand is plain rows: a matmul, or a pointwise convolution.
struct RowProduct {
  void emit(KernelBuilder &k, const ContractionTask &task, const Index &matrix) const {
    Span rows = rowsOf(k, schedule.tiling, task.tiles);
    bool readsInPlace =
        step.readsBytesAsStored() && rowStride && elementStride == 1 && depth % step.group() == 0;
    std::optional<LargePairs> large;
    if (step.hasSmallPairs())
      large.emplace(k, isa, schedule, step);
    Pointer staged =
        readsInPlace ? Pointer() : step.stagingArea(k, schedule.maxRowsPerTask() * stagedStride());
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
    auto multiplyLargePairs = [&](const Index &block) {
      if (large)
        large->multiply(panels, rows.end - rows.begin, block);
    };
    auto finish = [&](const Index &, const Index &number, const Index &column, Val sums,
                      Lanes lanes) {
      if (large)
        sums = sums + large->missing(number - rows.begin, column);
      storeElements(k, op, output(number, column + lanes.index()), sums, lanes);
    };
    multiplyBlocks(k, isa, schedule, task,
                   {.row = row,
                    .depth = {{schedule.shape.depth, step.group()}},
                    .panels = panels,
                    .finish = finish,
                    .finishIsHeavy = isHeavy(op->getRegion(0)),
                    .step = &step,
                    .starts = weights.starts(k, matrix),
                    .beforeBlock = multiplyLargePairs});
  }

  /// Rows that are a multiple of this apart would all fall into the same sets of the cache.
  int64_t stagedStride() const {
    constexpr int64_t conflictingSteps = 512;
    return depth +
           (depth % (conflictingSteps * step.group()) == 0 ? cacheLineFloats * step.group() : 0);
  }

  void stageRows(KernelBuilder &k, const Pointer &staged, const Span &rows) const {
    if (elementStride == 1 && rowStride == depth && stagedStride() == depth)
      return step.stage(k, staged, input(rows.begin), (rows.end - rows.begin) * depth);
    k.loop({"y", rows.begin, rows.end}, [&](const Index &number) {
      step.stage(k, staged + (number - rows.begin) * stagedStride(), input(number), depth,
                 elementStride);
    });
  }

  graph::ProducerOp op;
  const InstructionSet &isa;
  const IntegerStep &step;
  const ContractionSchedule &schedule;
  const PackedBytes &weights;
  /// In elements, of the left operand. Its rows need not be evenly spaced.
  int64_t depth;
  int64_t elementStride;
  std::optional<int64_t> rowStride;
  function_ref<Pointer(const Index &row)> input;
  function_ref<Indices(const Index &row, const Index &column)> output;
};

} // namespace

/// Whether `tensor` comes from one quantised product and nothing else, and so mostly lies near its
/// zero point. A residual sum, a maximum or the model's input need not.
static bool comesFromOneLayer(Value tensor) {
  Operation *source = graph::rootOf(tensor).getDefiningOp();
  return llvm::isa_and_nonnull<graph::ConvOp, graph::MatMulOp>(source) &&
         graph::zeroPointOf(source) &&
         llvm::all_of(llvm::drop_begin(graph::tensorsUsedBy(source)), isConstantTensor);
}

static IntegerStep stepForRows(Operation *op, int64_t depth, int64_t columns,
                               const InstructionSet &isa) {
  IntegerAttr zeroPoint = graph::zeroPointOf(op);

  bool hasSmallPairs = comesFromOneLayer(op->getOperand(0)) &&
                       prefersSmallPairs(depth, columns, aboveLeastByte(zeroPoint), isa);
  return {isa, zeroPoint, hasSmallPairs};
}

void generateIntegerMatMul(graph::MatMulOp op, const InstructionSet &isa, PlanBuilder &plan) {
  ArrayRef<int64_t> batches = op.getType().getShape().drop_back(2);
  int64_t rows = op.getType().getShape().end()[-2];
  int64_t depth = graph::shapeOf(op.getLhs()).back();
  int64_t columns = op.getType().getShape().back();
  IntegerStep step = stepForRows(op, depth, columns, isa);
  ContractionSchedule schedule =
      scheduleIntegerRows(product(batches), rows, depth, columns, step.group(), isa);
  DistinctMatrices rhs(op.getRhs());
  PackedBytes weights(plan, op, step, op.getRhs(), rhs.layout(schedule.panelWidth), {depth}, rhs);

  KernelBuilder k(plan, op, "matmul");
  ContractionTask task = beginTask(k, schedule, product(batches));
  Indices batch = delinearize(task.batch, batches);
  auto input = [&](const Index &row) { return k.at(op.getLhs(), joined(batch, {row, 0})); };
  auto output = [&](const Index &row, const Index &column) { return joined(batch, {row, column}); };
  Shape strides = stridesOf(op.getLhs());
  RowProduct{op,    isa,   step, schedule, weights, depth, strides.back(), strides.end()[-2],
             input, output}
      .emit(k, task, rhs.numberAt(batch));
  k.launch();
}

static void generatePointwise(graph::ConvOp op, const ConvShape &shape, const InstructionSet &isa,
                              PlanBuilder &plan) {
  ArrayRef<int64_t> positions = op.getType().getShape().drop_back();
  IntegerStep step = stepForRows(op, shape.inputChannels, shape.outputChannels, isa);
  ContractionSchedule schedule =
      scheduleIntegerRows(shape.groups, product(positions), shape.inputChannels,
                          shape.outputChannels, step.group(), isa);
  PackedBytes weights =
      PackedBytes::ofFilter(plan, op, step, schedule.panelWidth, {shape.inputChannels});

  KernelBuilder k(plan, op, "pointwise");
  ContractionTask task = beginTask(k, schedule, shape.groups);
  auto input = [&](const Index &row) {
    return k.at(op.getInput(), windowCorner(shape, delinearize(row, positions), task.batch));
  };
  auto output = [&](const Index &row, const Index &column) {
    return joined(delinearize(row, positions), task.batch * shape.outputChannels + column);
  };
  Shape strides = stridesOf(op.getInput());
  Indices anyPosition = delinearize(domainIndices(product(positions))[0], positions);
  std::optional<int64_t> rowStride = dot(windowCorner(shape, anyPosition, 0), strides).strideOf(0);
  RowProduct{op,        isa,   step,  schedule, weights, shape.inputChannels, strides.back(),
             rowStride, input, output}
      .emit(k, task, task.batch);
  k.launch();
}

static void generateWindows(graph::ConvOp op, const ConvShape &shape, const InstructionSet &isa,
                            PlanBuilder &plan) {
  IntegerStep step(isa, op.getZeroPointAttr());
  DirectSchedule schedule = scheduleIntegerWindows(shape, isa);

  // The last step of a run may take some elements of the next position, whose weights are zero.
  Shape sizes = schedule.box;
  sizes.push_back(shape.inputChannels);
  Shape strides = denseStrides(sizes);
  int64_t run = windowRun(shape);
  SmallVector<DepthLoop> depth;
  for (auto [dim, stride] : llvm::zip(shape.dims, strides))
    depth.push_back({dim.window, dim.dilation * stride});
  depth.back().extent /= run / shape.inputChannels;
  depth.push_back({ceilDiv(run, step.group()), step.group()});

  bool stepsFirst = !isa.hasLaneFma && shape.inputChannels * shape.dims.back().stride <
                                           leastUnrolledDistance * step.group();
  if (stepsFirst)
    std::rotate(depth.begin(), depth.end() - 1, depth.end());
  PackedBytes weights =
      PackedBytes::ofFilter(plan, op, step, schedule.product.panelWidth, {run, stepsFirst});

  KernelBuilder k(plan, op, "conv");
  ContractionTask task = beginTask(k, schedule.product, schedule.product.shape.batch);
  DirectRows rows(shape, schedule, task);
  Indices origin = rows.boxOrigin(k);
  Pointer box = step.stagingArea(k, product(sizes));
  stageOnce(k, schedule.product, task, [&] {
    step.stageBox(k, box, op.getInput(), schedule.box, shape.inputChannels, origin);
  });
  auto row = [&](const Index &line, const Index &number) {
    return box + rows.offsetInBox(line, number, origin, strides);
  };
  auto finish = [&](const Index &line, const Index &number, const Index &column, Val sums,
                    Lanes lanes) {
    storeElements(k, op, rows.inResult(line, number, column + lanes.index()), sums, lanes);
  };
  multiplyBlocks(k, isa, schedule.product, task,
                 {.row = row,
                  .depth = depth,
                  .panels = weights.panels(k, rows.group()),
                  .finish = finish,
                  .finishIsHeavy = isHeavy(op.getEpilogue()),
                  .step = &step,
                  .starts = weights.starts(k, rows.group())});
  k.launch();
}

void generateIntegerConv(graph::ConvOp op, const InstructionSet &isa, PlanBuilder &plan) {
  ConvShape shape = convShapeOf(op);
  if (shape.isPointwise())
    generatePointwise(op, shape, isa, plan);
  else
    generateWindows(op, shape, isa, plan);
}

} // namespace castnn::cpu
