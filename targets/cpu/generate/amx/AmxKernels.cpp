#include "targets/cpu/generate/amx/AmxKernels.h"

#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/amx/AmxLoops.h"
#include "targets/cpu/generate/amx/AmxPacking.h"
#include "targets/cpu/generate/amx/AmxStaging.h"
#include "targets/cpu/generate/amx/TileRegisters.h"
#include "targets/cpu/generate/gemm/PackedOperand.h"
#include "targets/cpu/schedule/Tasks.h"

using namespace mlir;

namespace castnn::cpu {

static AmxGemm operandsOf(graph::ProducerOp op) {
  int64_t elementBytes = graph::zeroPointOf(op) ? 1 : 2;
  if (auto conv = dyn_cast<graph::ConvOp>(*op)) {
    ConvShape shape = convShapeOf(conv);
    if (!shape.isPointwise())
      return AmxGemm::ofWindows(elementBytes, shape);
    return AmxGemm::ofRows(elementBytes, shape.groups, shape.positions().count(),
                           shape.inputChannels, shape.outputChannels, shape.outputChannels);
  }
  Box box = graph::boxOf(op);
  return AmxGemm::ofRows(elementBytes, box.dropBack(2).count(), box.dropBack(1).takeBack(1).count(),
                         graph::shapeOf(op->getOperand(0)).back(), box.size(-1),
                         box.shape().back());
}

AmxGemm amxGemmOf(graph::ProducerOp op) {
  AmxGemm gemm = operandsOf(op);
  gemm.resultBytes = graph::elementBytes(op.getTensorType().getElementType());
  return gemm;
}

namespace {

/// Some tiles of one GEMM's rows by some strips of its columns.
struct GemmPart {
  Index batch;
  Span tiles;
  Span rows;
  Span strips;
  /// Whether the part before has left the same rows staged.
  Val isStaged;
  Val hasColdWeights;
};

class AmxKernel {
public:
  AmxKernel(graph::ProducerOp op, const AmxGemm &gemm, const AmxSchedule &schedule,
            const InstructionSet &isa, PlanBuilder &plan, const AmxPanels &weights, StringRef kind)
      : k(plan, op, kind), op(op), gemm(gemm), schedule(schedule), isa(isa), weights(weights) {}

  /// Emits `body` for each part of the running task, and launches the kernel.
  void forEachPart(function_ref<void(const GemmPart &)> body) {
    SizeExpr tiles = ceilDiv(gemm.rows, amxTileSize);
    SizeExpr rowParts =
        tiles.varies() ? ceilDiv(tiles, schedule.blockTiles(gemm)) : SizeExpr(schedule.rowParts);
    SizeExprs counts = {gemm.batches, rowParts, schedule.columnParts};
    Box parts(Shape(llvm::map_range(counts, std::mem_fn(&SizeExpr::max))), counts);
    SizeExpr work = gemm.batches * tiles;
    double cycles = amxCycles(gemm) * real(work.max()) / real(std::max<int64_t>(work.typical(), 1));
    SizeExpr tasks = liveTaskCount(schedule.tasks, parts.count(), work, cycles);
    Index task = k.task(tasks);
    Index taskCount = k.size(tasks);
    Span numbers = shareOf(k, task, taskCount, k.size(parts.count()));
    TileRegisters::use(k, gemm.stepDepth * gemm.elementBytes, [&] {
      k.loop({"part", numbers.begin, numbers.end}, [&](const Index &number) {
        Indices at = k.delinearize(number, parts);
        Index liveParts = k.size(rowParts);
        GemmPart part{.batch = at[0], .tiles = shareOf(k, at[1], liveParts, k.size(tiles))};
        part.rows = {part.tiles.begin * amxTileSize,
                     k.min(part.tiles.end * amxTileSize, k.size(gemm.rows))};
        part.strips = stripsOf(at[2]);
        Val follows = k.follows();
        follows = follows | k.less(numbers.begin, number);
        part.isStaged = follows & k.less(0, at[2]);
        part.hasColdWeights = weightsStayInCache(gemm, isa) ? k.less(at[1], 1) : k.boolean(true);
        body(part);
      });
    });
    k.launch();
  }

  /// `rowStride` is set if the rows of `input` are evenly spaced.
  void multiplyRows(const GemmPart &part, const Index &matrix, std::optional<int64_t> rowStride,
                    function_ref<Pointer(const Index &row)> input,
                    function_ref<Indices(const Index &row)> result) {
    Value lhs = op->getOperand(0);
    auto withResult = [&](const Index &row, ResultBody body) { body(result(row)); };
    if (rowStride && stridesOf(lhs).back() == 1 && gemm.paddedChannels == gemm.channels &&
        gemm.rows.min() >= amxTileSize && !graph::typeOf(lhs).getElementType().isF32())
      return multiply(
          part, matrix,
          {.row = input, .rowStride = *rowStride, .endsAtLastRow = true, .withResult = withResult});
    AmxStaging staging(k, op, gemm, schedule.blockTiles(gemm));
    k.when(~part.isStaged, [&] { staging.stageRows(part.rows, input); });
    auto row = [&](const Index &number) { return staging.row(number - part.rows.begin); };
    multiply(part, matrix, {.row = row, .rowStride = gemm.rowStride, .withResult = withResult});
  }

  void multiplyWindows(const GemmPart &part, const ConvShape &shape) {
    AmxStaging staging(k, op, gemm, schedule.blockTiles(gemm));
    k.when(~part.isStaged, [&] { staging.stageWindows(part.rows, shape, part.batch); });
    auto row = [&](const Index &number) { return staging.row(number - part.rows.begin); };
    auto runOffset = [&](ArrayRef<Index> taps) { return staging.runOffset(shape, taps); };
    auto withResult = [&](const Index &number, ResultBody body) {
      Indices at = k.delinearize(number, gemm.lines + Box(gemm.pitch.max(), gemm.pitch));
      Val isOutput = k.boolean(true);
      for (auto [index, dim] : llvm::zip_equal(llvm::drop_begin(at), shape.dims))
        isOutput = isOutput & k.less(index, k.size(dim.outputSize()));
      k.when(isOutput, [&] {
        for (auto [index, size] : llvm::zip(at, op.getTensorType().getShape()))
          index = index.max() < size ? index : k.bind(k.value(index), 0, size - 1);
        body(joined(at, part.batch * shape.outputChannels));
      });
    };
    Shape runs = shape.windowSizes();
    runs.back() /= gemm.tapsPerRun;
    multiply(part, part.batch,
             {.row = row,
              .rowStride = gemm.rowStride,
              .runs = runs,
              .runOffset = runOffset,
              .withResult = withResult});
  }

  KernelBuilder k;

private:
  Span stripsOf(const Index &part) {
    int64_t unit = gemm.stripsPerCacheLine();
    SizeExpr strips = ceilDiv(gemm.columns, amxTileSize);
    Span lines = shareOf(k, part, schedule.columnParts, k.size(ceilDiv(strips, unit)));
    return {lines.begin * unit, k.min(lines.end * unit, k.size(strips))};
  }

  void multiply(const GemmPart &part, const Index &matrix, AmxOperands operands) {
    operands.panels = weights.panels(k, matrix);
    operands.starts = weights.starts(k, matrix);
    operands.areCold = part.hasColdWeights;
    multiplyOnAmx(k, op, gemm, schedule, part.tiles, part.strips, operands);
  }

  graph::ProducerOp op;
  const AmxGemm &gemm;
  const AmxSchedule &schedule;
  const InstructionSet &isa;
  const AmxPanels &weights;
};

} // namespace

static void generateMatMul(graph::MatMulOp op, const AmxGemm &gemm, const AmxSchedule &schedule,
                           const InstructionSet &isa, PlanBuilder &plan) {
  Box batches = graph::boxOf(op).dropBack(2);
  Box rows = graph::boxOf(op).dropBack(1).takeBack(1);
  DistinctMatrices rhs(op.getRhs());
  AmxPanels weights(plan, op, gemm, rhs, rhs.liveIn(op).dropBack(2));
  AmxKernel kernel(op, gemm, schedule, isa, plan, weights, "amx_matmul");
  KernelBuilder &k = kernel.k;
  std::optional<int64_t> rowStride;
  if (rows.isPrefix())
    rowStride = stridesOf(op.getLhs()).end()[-2];
  kernel.forEachPart([&](const GemmPart &part) {
    Indices batch = k.delinearize(part.batch, batches);
    auto indicesOf = [&](const Index &row) {
      return joined(batch, {k.delinearize(row, rows)[0], 0});
    };
    auto input = [&](const Index &row) { return k.at(op.getLhs(), indicesOf(row)); };
    kernel.multiplyRows(part, rhs.numberAt(batch), rowStride, input, indicesOf);
  });
}

/// The input's indices that a pointwise convolution reads at the output's `position`.
static Indices inputOfPointwise(const ConvShape &shape, Indices position, const Index &group) {
  for (auto [index, dim] : llvm::zip_equal(llvm::drop_begin(position), shape.dims))
    index = index * dim.stride - dim.pad;
  return joined(position, group * shape.inputChannels);
}

static void generateConv(graph::ConvOp op, const AmxGemm &gemm, const AmxSchedule &schedule,
                         const InstructionSet &isa, PlanBuilder &plan) {
  ConvShape shape = convShapeOf(op);
  auto filter = [&](const Index &group, const Index &row, const Index &column) {
    return joined(group * shape.outputChannels + column,
                  delinearize(row, graph::shapeOf(op.getFilter()).drop_front()));
  };
  AmxPanels weights(plan, op, gemm, filter, Box(shape.groups));
  AmxKernel kernel(op, gemm, schedule, isa, plan, weights,
                   shape.isPointwise() ? "amx_pointwise" : "amx_conv");
  if (!shape.isPointwise())
    return kernel.forEachPart([&](const GemmPart &part) { kernel.multiplyWindows(part, shape); });

  KernelBuilder &k = kernel.k;
  Box positions = shape.positions();
  Indices anyPosition =
      delinearize(domainIndices(product(positions.shape()))[0], positions.shape());
  std::optional<int64_t> rowStride;
  if (positions.isPrefix())
    rowStride = dot(inputOfPointwise(shape, anyPosition, 0), stridesOf(op.getInput())).strideOf(0);
  kernel.forEachPart([&](const GemmPart &part) {
    auto input = [&](const Index &row) {
      return k.at(op.getInput(),
                  inputOfPointwise(shape, k.delinearize(row, positions), part.batch));
    };
    auto result = [&](const Index &row) {
      return joined(k.delinearize(row, positions), part.batch * shape.outputChannels);
    };
    kernel.multiplyRows(part, part.batch, rowStride, input, result);
  });
}

void generateAmxGemm(graph::ProducerOp op, const AmxSchedule &schedule, const InstructionSet &isa,
                     PlanBuilder &plan) {
  AmxGemm gemm = amxGemmOf(op);
  if (auto conv = dyn_cast<graph::ConvOp>(*op))
    generateConv(conv, gemm, schedule, isa, plan);
  else
    generateMatMul(cast<graph::MatMulOp>(*op), gemm, schedule, isa, plan);
}

} // namespace castnn::cpu
