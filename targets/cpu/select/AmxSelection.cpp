#include "targets/cpu/select/AmxSelection.h"

#include "compiler/rewrite/HalfPrecision.h"
#include "compiler/rewrite/Widening.h"
#include "compiler/select/Selection.h"
#include "compiler/select/Shapes.h"
#include "compiler/support/Errors.h"
#include "dialects/graph/Planar.h"
#include "targets/cpu/generate/amx/AmxKernels.h"
#include "targets/cpu/generate/attention/KeyHead.h"
#include "targets/cpu/schedule/Tasks.h"
#include "targets/cpu/select/GemmInstructions.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {

using Reason = std::optional<std::string>;

static Reason whyTypesFail(ProducerOp op) {
  Value rhs = op->getOperand(1);
  if (zeroPointOf(op))
    return typeOf(rhs).getElementType().isInteger(8) ? Reason() : "the weights are not int8";
  Type lhs = typeOf(op->getOperand(0)).getElementType();
  if (!op.getComputedType().isF32() || !(lhs.isF32() || lhs.isBF16()) ||
      !typeOf(rhs).getElementType().isF32() || compressedAttrOf(op->getOperand(0)))
    return "the operands are not float32";
  if (isConstantTensor(rhs) && !llvm::isa_and_nonnull<BFloat16Type>(halfTypeOf(rhs)))
    return "the weights are not bfloat16";
  return std::nullopt;
}

static Reason whyNotAmx(ProducerOp op, const InstructionSet &isa) {
  if (!isa.hasAmx)
    return "this target has no AMX";
  if (!llvm::isa<ConvOp, MatMulOp>(*op) || hasEmptyOperand(op) ||
      elementCount(op->getResult(0)) == 0)
    return "it is no GEMM, or an empty one";
  if (isPlanar(op))
    return "it works on planes";
  if (Reason reason = whyTypesFail(op))
    return reason;
  if (auto conv = dyn_cast<ConvOp>(*op)) {
    ConvShape shape = convShapeOf(conv);
    if (Reason reason = whyNoSchedule(shape))
      return reason;
    double padded = real(shape.batch);
    for (const WindowDim &dim : shape.dims)
      padded *= real(dim.span(dim.output));
    if (padded > INT32_MAX / 2)
      return "its padded input has more than 2^30 positions";
  } else if (sizesOf(op)) {
    return "its depth varies";
  }
  AmxGemm gemm = amxGemmOf(op);
  if (gemm.rows.max() <= 0 || gemm.batches.max() <= 0)
    return "no run needs its result";
  if (gemm.stagedBytes(1) > mostExtraBytes)
    return "one tile's copy of its input would pass 64 MiB";
  // Each instruction adds one term to an accumulator.
  constexpr int64_t mostTerms = 4096;
  if (!zeroPointOf(op) && gemm.steps() > mostTerms)
    return "its sums are too long for one accumulator";
  return std::nullopt;
}

/// Whether `op` makes the input of a depthwise convolution, or takes the result of one.
static bool isBesideDepthwise(ProducerOp op) {
  auto isDepthwise = [](Operation *other) {
    auto conv = dyn_cast_if_present<ConvOp>(other);
    return conv && conv.getGroups() > 1 && convShapeOf(conv).inputChannels == 1;
  };
  return isDepthwise(rootOf(op->getOperand(0)).getDefiningOp()) ||
         !allUses(op->getResult(0), [&](OpOperand &use) { return !isDepthwise(use.getOwner()); });
}

static bool gainsByAmx(ProducerOp op, const InstructionSet &isa) {
  AmxGemm gemm = amxGemmOf(op);
  auto conv = dyn_cast<ConvOp>(*op);
  // A decoder's plans share their weights only if they all pack them alike.
  bool isOfDecoder = decoderOf(op->getParentOfType<func::FuncOp>()) && !conv &&
                     isConstantTensor(op->getOperand(1));
  if (isOfDecoder)
    return gemm.boundColumns >= registerRows;
  SizeExpr outputs = conv ? convShapeOf(conv).positions().count() : gemm.rows;
  double products = real(gemm.batches.typical()) * real(outputs.typical()) *
                    real(gemm.columns.typical()) *
                    real(gemm.runs * gemm.tapsPerRun * gemm.channels);
  double perCycle = isa.fmasPerCycle() * real(isa.lanes * (zeroPointOf(op) ? isa.int8().depth : 1));
  constexpr double cyclesToConfigure = 300;
  // Where int8 GEMMs on AMX take turns with depthwise layers, a Xeon loses about this much on each.
  constexpr double cyclesToTakeTurns = 50'000;
  constexpr double usualEfficiency = 0.8;
  bool takesTurns = zeroPointOf(op) && isBesideDepthwise(op);
  return amxCycles(gemm) + (takesTurns ? cyclesToTakeTurns : cyclesToConfigure) <
         products / (perCycle * usualEfficiency);
}

static AmxGemmAttr scheduleOnAmx(ProducerOp op, const InstructionSet &isa) {
  AmxSchedule schedule = scheduleAmx(amxGemmOf(op), isa);
  return AmxGemmAttr::get(
      op.getContext(), schedule.blockStrips, schedule.rowParts, schedule.columnParts,
      schedule.tasks, schedule.prefetches && isConstantTensor(op->getOperand(1)), schedule.streams);
}

static Reason whyNotAmxAttention(AttentionOp op, const InstructionSet &isa) {
  if (!isa.hasAmx)
    return "this target has no AMX";
  if (!computesInFloat32(op) || hasEmptyOperand(op))
    return "an operand is empty, or not float32";
  AttentionShape shape = groupedShapeOf(op);
  constexpr int64_t widestHead = 256;
  constexpr int64_t mostKeys = 4096;
  if (std::max(shape.depth, shape.width) > widestHead || shape.keys > mostKeys)
    return "a head's keys and values do not fit the cache";
  return std::nullopt;
}

/// A decoder's plans keep to fp32, so that a token's results do not depend on the tokens beside it.
static void selectAmxAttention(AttentionOp op, const InstructionSet &isa) {
  if (whyNotAmxAttention(op, isa) || decoderOf(op->getParentOfType<func::FuncOp>()) ||
      (isConstantTensor(op.getKey()) && isConstantTensor(op.getValue())) ||
      std::min(liveRowsOf(op).typical(), limitsOf(op).count().typical()) < amxTileSize)
    return;
  AttentionShape shape = groupedShapeOf(op);
  int64_t runs = amxAttentionRuns(shape);
  int64_t tasks = taskCountFor(shape.heads * runs, amxAttentionCycles(shape));
  recordSelection(op, Algorithm::Attention);
  op->setAttr(scheduleAttrName, AmxAttentionAttr::get(op.getContext(), runs, tasks));
}

void selectAmx(func::FuncOp model, Precision precision, const InstructionSet &isa,
               const ConvPreference &preference) {
  if (!isa.hasAmx)
    return;
  model.walk([&](ProducerOp op) {
    bool mayRound = precision == Precision::Bf16 && !isExact(op);
    if (auto attention = dyn_cast<AttentionOp>(*op); attention && mayRound)
      return selectAmxAttention(attention, isa);
    if ((!zeroPointOf(op) && !mayRound) || whyNotAmx(op, isa) || !gainsByAmx(op, isa))
      return;
    Algorithm algorithm = gemmAlgorithmOf(op);
    const ConvRequest &request = preference.request;
    if (llvm::isa<ConvOp>(*op) && !request.isAuto() && !request.asksFor(algorithm))
      return;
    recordSelection(op, algorithm);
    op->setAttr(scheduleAttrName, scheduleOnAmx(op, isa));
  });
  if (precision != Precision::Bf16)
    return;
  // An input that must stay fp32 is rounded as it is staged.
  roundActivations(model, BFloat16Type::get(model.getContext()), [](OpOperand &operand) {
    Operation *op = operand.getOwner();
    bool isRounded = operand.getOperandNumber() == 0 && runsOnAmx(op) &&
                     !llvm::isa<AttentionOp>(op) && compressedAttrOf(op->getOperand(1));
    return isRounded ? HalfOperand::Wanted : HalfOperand::Refused;
  });
}

AmxGemmAttr defaultAmxSchedule(Operation *op, const InstructionSet &isa) {
  auto producer = dyn_cast<ProducerOp>(op);
  if (!producer || whyNotAmx(producer, isa) || algorithmOf(op) != gemmAlgorithmOf(op))
    return nullptr;
  bool isCalledFor = zeroPointOf(op) ? gainsByAmx(producer, isa) : takesBf16(op);
  return isCalledFor ? scheduleOnAmx(producer, isa) : nullptr;
}

static llvm::Expected<AmxSchedule> readAmxSchedule(Operation *op, const InstructionSet &isa) {
  auto producer = cast<ProducerOp>(op);
  if (Reason reason = whyNotAmx(producer, isa))
    return makeError("AMX cannot compute it: {0}", *reason);
  if (algorithmOf(op) != gemmAlgorithmOf(op))
    return makeError("its algorithm must be {0}", nameOf(gemmAlgorithmOf(op)));
  auto attr = cast<AmxGemmAttr>(scheduleOf(op));
  AmxGemm gemm = amxGemmOf(producer);
  AmxSchedule schedule{std::min(attr.getBlockStrips(), gemm.strips()),
                       std::min(attr.getRowParts(), gemm.tiles()),
                       std::min(attr.getColumnParts(), gemm.strips()),
                       attr.getTasks(),
                       attr.getPrefetches(),
                       attr.getStreams()};
  if (gemm.stagedBytes(schedule.blockTiles(gemm)) > 2 * mostExtraBytes)
    return makeError("row_parts must be larger, or a task's copy of its rows would pass 128 MiB");
  return schedule;
}

llvm::Error generateOnAmx(Operation *op, const InstructionSet &isa, PlanBuilder &plan) {
  auto attention = dyn_cast<AttentionOp>(op);
  if (!attention) {
    AmxSchedule schedule = TRY(readAmxSchedule(op, isa));
    generateAmxGemm(cast<ProducerOp>(op), schedule, isa, plan);
    return llvm::Error::success();
  }
  if (Reason reason = whyNotAmxAttention(attention, isa))
    return makeError("AMX cannot compute it: {0}", *reason);
  auto schedule = cast<AmxAttentionAttr>(scheduleOf(op));
  generateAmxAttention(attention, schedule.getRuns(), schedule.getTasks(), plan);
  return llvm::Error::success();
}

} // namespace castnn::cpu
