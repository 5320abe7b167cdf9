#include "targets/cpu/select/WriteSchedules.h"

#include "compiler/constants/CompressedData.h"
#include "compiler/memory/OperandStrides.h"
#include "compiler/memory/Placement.h"
#include "compiler/select/PackedColumns.h"
#include "compiler/select/Shapes.h"
#include "dialects/graph/Planar.h"
#include "dialects/graph/TreeOps.h"
#include "targets/cpu/generate/attention/KeyHead.h"
#include "targets/cpu/schedule/AttentionSchedule.h"
#include "targets/cpu/schedule/ConvSelection.h"
#include "targets/cpu/schedule/Int8Schedule.h"
#include "targets/cpu/schedule/TapSchedule.h"
#include "targets/cpu/schedule/UnpackedGemmSchedule.h"
#include "targets/cpu/select/GemmInstructions.h"
#include "targets/cpu/select/PlanarLayout.h"
#include "targets/cpu/select/TypedGemms.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {

GemmShape rowGemmOf(Operation *op) {
  ArrayRef<int64_t> result = shapeOf(op->getResult(0));
  if (auto conv = dyn_cast<ConvOp>(op)) {
    ConvShape shape = convShapeOf(conv);
    GemmShape gemm{shape.groups, 1, product(result.drop_back()), shape.inputChannels,
                   shape.outputChannels};
    gemm.setSizes({gemm.batch, 1, shape.positions().count(), gemm.depth, gemm.columns});
    return gemm;
  }
  Box box = graph::boxOf(op);
  Box rows = box.dropBack(1).takeBack(1);
  GemmShape gemm{product(result.drop_back(2)),
                 1,
                 result.end()[-2],
                 shapeOf(op->getOperand(0)).back(),
                 result.back(),
                 /*evenlySpacedRows=*/rows.isPrefix() || zeroPointOf(op)};
  gemm.setSizes({box.dropBack(2).count(), 1, rows.count(), limitsOf(op).count(), box.size(-1)});
  return gemm;
}

SmallVector<GemmInstruction, 2> instructionsFor(Operation *op, const InstructionSet &isa) {
  if (!zeroPointOf(op))
    return {takesBf16(op) ? *isa.bf16() : isa.fp32()};
  // Whatever is searched for large pairs must be staged in every run.
  bool varies = algorithmOf(op) == Algorithm::Direct ? convShapeOf(cast<ConvOp>(op)).varies()
                                                     : llvm::isa<MatMulOp>(op) && sizesOf(op);
  if (!varies && canTakeOutLargePairs(rowGemmOf(op).depth, isa))
    return {isa.int8(), *isa.saturatingInt8()};
  return {isa.int8()};
}

static GemmAttr toAttr(Operation *op, const GemmSchedule &gemm,
                       const GemmInstruction &instruction) {
  return GemmAttr::get(op->getContext(), instruction.name, gemm.tiling.height, gemm.stripWidth,
                       gemm.panelWidth, gemm.stripsPerBlock, gemm.maxBlockDepth, gemm.lineTasks,
                       gemm.tileTasks, gemm.columnTasks, gemm.keepsColumns, gemm.prefetches,
                       gemm.streams, gemm.extension.has_value());
}

/// With an extension, where one pays.
static GemmAttr toAttr(Operation *op, GemmSchedule gemm, const GemmInstruction &instruction,
                       const InstructionSet &isa) {
  const GemmInstruction *extension = extensionFor(op, gemm, instruction, isa);
  if (extension && extensionPays(*extension, gemm.shape)) {
    gemm.extension = *extension;
    if (gemm.tiling.tiles > 1 && gemm.tiling.height > 2 * extension->rows)
      gemm.tiling.height -= gemm.tiling.height % extension->rows;
  }
  return toAttr(op, gemm, instruction);
}

static ImplicitGemmAttr toAttr(Operation *op, const DirectSchedule &direct,
                               const GemmInstruction &instruction, const InstructionSet &isa) {
  return ImplicitGemmAttr::get(op->getContext(), static_cast<int64_t>(direct.rowDims),
                               toAttr(op, direct.gemm, instruction, isa));
}

static ImplicitGemmAttr toAttr(Operation *op, const DirectSchedule &direct,
                               const InstructionSet &isa) {
  return toAttr(op, direct, instructionsFor(op, isa).front(), isa);
}

std::optional<BlockGemmShape> blockGemmOf(Operation *op) {
  auto matmul = dyn_cast<MatMulOp>(op);
  std::optional<CompressedData> weights = matmul ? packedColumnsOf(matmul.getRhs()) : std::nullopt;
  if (!weights || !weights->int8Activations || weights->blocks[1] % leastChunkDepth != 0 ||
      weights->shape()[1] % weights->blocks[1] != 0 || takesBf16(op))
    return std::nullopt;
  GemmShape gemm = rowGemmOf(op);
  return BlockGemmShape{.liveRows = gemm.sizes().rows,
                        .rows = gemm.rows,
                        .depth = gemm.depth,
                        .columns = gemm.columns,
                        .bits = weights->packedBits,
                        .blockDepth = weights->blocks[1]};
}

/// As the operand is stored now. If its strides are not plain, planning will make it a dense copy.
static bool isContiguousAlong(Value tensor, size_t fromEnd) {
  ArrayRef<int64_t> shape = shapeOf(tensor);
  Shape strides =
      stridesThroughViews(tensor, storedStrides(rootOf(tensor))).value_or(denseStrides(shape));
  return shape.drop_back(fromEnd).back() > 1 && ArrayRef(strides).drop_back(fromEnd).back() == 1;
}

bool canStayUnpacked(Operation *op) {
  GemmShape shape = rowGemmOf(op);
  Value rhs = op->getOperand(1);
  return !isConstantTensor(rhs) && !compressedAttrOf(rhs) && !compressedAttrOf(op->getOperand(0)) &&
         typeOf(rhs).getElementType().isF32() &&
         typeOf(op->getOperand(0)).getElementType().isF32() && shape.sizes().rows == shape.rows &&
         shape.sizes().depth == shape.depth;
}

/// Null where packing pays.
static Attribute scheduleUnpacked(MatMulOp op, const InstructionSet &isa) {
  if (!canStayUnpacked(op))
    return nullptr;
  ContiguousDims contiguous{.lhsDepth = isContiguousAlong(op.getLhs(), 0),
                            .rhsDepth = isContiguousAlong(op.getRhs(), 1),
                            .rhsColumns = isContiguousAlong(op.getRhs(), 0)};
  std::optional<UnpackedGemmSchedule> gemm = scheduleUnpackedGemm(rowGemmOf(op), contiguous, isa);
  if (!gemm)
    return nullptr;
  return UnpackedGemmAttr::get(op.getContext(), gemm->dots, gemm->tiling.height, gemm->stripWidth,
                               gemm->blockWidth, gemm->blockDepth, gemm->depthParts,
                               gemm->keepsRows);
}

static Attribute scheduleMatMul(MatMulOp op, const InstructionSet &isa) {
  if (std::optional<TypedGemmShape> shape = typedGemmOf(op))
    return toAttr(op.getContext(), scheduleTypedGemm(*shape, isa));
  if (std::optional<BlockGemmShape> shape = blockGemmOf(op)) {
    BlockGemmSchedule gemm = scheduleBlockGemm(*shape, isa);
    return BlockGemmAttr::get(op.getContext(), gemm.tileRows, gemm.stripWidth, gemm.panelWidth,
                              gemm.blockRows, gemm.columnTasks);
  }
  if (Attribute unpacked = scheduleUnpacked(op, isa))
    return unpacked;
  GemmInstruction instruction = instructionsFor(op, isa).front();
  GemmShape shape = rowGemmOf(op);
  shape.groupDepth(instruction.depth);
  shape.widensWeights = compressedAttrOf(op.getRhs()) && instruction.depth == 1;
  shape.repeats = op->getParentOfType<LoopOp>() != nullptr;
  return toAttr(op, scheduleGemm(shape, isa), instruction, isa);
}

static Attribute scheduleInt8Gemm(Operation *op, const InstructionSet &isa) {
  GemmInstruction instruction = chooseInt8Instruction(op, isa);
  if (algorithmOf(op) != Algorithm::Direct)
    return toAttr(op, scheduleInt8Rows(rowGemmOf(op), instruction.depth, isa), instruction, isa);
  DirectSchedule direct =
      scheduleInt8Windows(convShapeOf(cast<ConvOp>(op)), instruction.depth, isa);
  return toAttr(op, direct, instruction, isa);
}

WinogradAttr toAttr(Operation *op, const WinogradSchedule &schedule, const InstructionSet &isa) {
  return WinogradAttr::get(op->getContext(), schedule.filter, schedule.sharesPoints,
                           schedule.byRows, toAttr(op, schedule.gemm, isa.fp32()));
}

static Attribute scheduleWinogradOf(ConvOp op, const InstructionSet &isa) {
  if (zeroPointOf(op)) {
    Int8WinogradSchedule schedule = scheduleInt8Winograd(convShapeOf(op), isa);
    return Int8WinogradAttr::get(op.getContext(), schedule.tileRows, schedule.tiling.height,
                                 schedule.panelWidth, schedule.columnTasks);
  }
  return toAttr(op, scheduleWinograd(convShapeOf(op), winogradVariantOf(algorithmOf(op)), isa),
                isa);
}

static AttentionAttr scheduleAttentionOf(AttentionOp op, const InstructionSet &isa) {
  AttentionShape shape = groupedShapeOf(op);
  shape.hasContiguousVectors =
      isContiguousAlong(op.getKey(), 1) && isContiguousAlong(op.getValue(), 0);
  AttentionSchedule schedule = scheduleAttention(shape, isa);
  return AttentionAttr::get(op.getContext(), schedule.packs, schedule.keysPerBlock,
                            schedule.tiling.height, schedule.panelWidth, schedule.runs,
                            schedule.tasks);
}

Attribute scheduleFor(Operation *op, const InstructionSet &isa) {
  Algorithm algorithm = algorithmOf(op);
  if (algorithm == Algorithm::Plain || algorithm == Algorithm::Rows || llvm::isa<TreesOp>(op))
    return nullptr;
  if (auto attention = dyn_cast<AttentionOp>(op))
    return scheduleAttentionOf(attention, isa);
  if (isPlanar(op))
    return planarScheduleFor(op, isa);
  if (isSlidingWindow(algorithm)) {
    WindowSchedule schedule = scheduleWindow(windowShapeOf(cast<ProducerOp>(op)), isa);
    return WindowAttr::get(op->getContext(), schedule.stripWidth, schedule.tasks);
  }
  if (auto matmul = dyn_cast<MatMulOp>(op))
    return zeroPointOf(op) ? scheduleInt8Gemm(op, isa) : scheduleMatMul(matmul, isa);
  auto conv = cast<ConvOp>(op);
  if (isWinograd(algorithm))
    return scheduleWinogradOf(conv, isa);
  if (ConvShape shape = convShapeOf(conv);
      !whyNotByTaps(shape) && tapCycles(shape, isa) < directCycles(shape, isa))
    return TapGemmsAttr::get(op->getContext(), toAttr(op, scheduleTaps(shape, isa), isa.fp32()));
  if (!zeroPointOf(op))
    return toAttr(op, scheduleDirect(convShapeOf(conv), isa), isa);
  return scheduleInt8Gemm(op, isa);
}

DepthFirstAttr writeLayerSchedules(FusedLayers layers, const DepthFirstSchedule &schedule,
                                   const InstructionSet &isa) {
  MLIRContext *context = layers.window.getContext();
  auto windowAttr = [&](const WindowSchedule &window) {
    return WindowAttr::get(context, window.stripWidth, /*tasks=*/1);
  };
  layers.window->setAttr(scheduleAttrName, windowAttr(schedule.window));
  if (layers.pool)
    layers.pool->setAttr(scheduleAttrName, windowAttr(schedule.pool));
  if (layers.head)
    layers.head->setAttr(scheduleAttrName, toAttr(layers.head, schedule.head, isa));
  if (layers.tail)
    layers.tail->setAttr(scheduleAttrName, toAttr(layers.tail, schedule.tail, isa));
  return DepthFirstAttr::get(context, schedule.order, schedule.tasks);
}

} // namespace castnn::cpu
