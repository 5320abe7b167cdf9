#include "compiler/generate/cpu/CpuBackend.h"

#include "compiler/generate/AttentionSelection.h"
#include "compiler/generate/Shapes.h"
#include "compiler/generate/cpu/Kernels.h"
#include "compiler/generate/cpu/conv/Band.h"
#include "compiler/generate/cpu/integer/IntegerKernels.h"
#include "compiler/generate/cpu/product/Bfloat16.h"
#include "compiler/memory/Bands.h"
#include "compiler/rewrite/HalfPrecision.h"
#include "compiler/select/WindowSchedule.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {

/// For a matmul, a pool, a softmax or a norm.
static std::optional<std::string> whyNoFastKernel(graph::ProducerOp op, const InstructionSet &isa) {
  if (!computesInFloat32(op))
    return "the operands are not float32";
  if (hasEmptyOperand(op))
    return "an operand is empty";
  if (auto matmul = dyn_cast<graph::MatMulOp>(*op)) {
    ArrayRef<int64_t> result = matmul.getType().getShape();
    return whyNotPacked(distinctBytes(matmul.getRhs()), result.end()[-2], result.back(), isa);
  }
  if (auto pool = dyn_cast<graph::PoolOp>(*op))
    return whyNotPool(convShapeOf(pool), isa);
  return std::nullopt;
}

/// Activations stay floats unless a dot product takes them: they pass through the caches, and a
/// product that had to widen its left operand would only lose time.
void CpuBackend::lowerPrecision(Operation *model, Precision precision) const {
  Type half = halfTypeFor(precision, model->getContext());
  if (!half)
    return;
  roundWeights(cast<func::FuncOp>(model), half);
  if (half.isBF16() && isa.hasBfloat16Dot)
    cpu::feedDotProducts(cast<func::FuncOp>(model), isa, preference);
}

void CpuBackend::select(Operation *op) const {
  if (graph::zeroPointOf(op))
    return cpu::selectQuantized(op, isa, preference.request);
  if (auto conv = dyn_cast<graph::ConvOp>(op)) {
    ConvChoice choice = chooseConvAlgorithm(convShapeOf(conv), isa, preference);
    return recordSelection(op, choice.algorithm->name, choice.rejected);
  }
  if (auto attention = dyn_cast<graph::AttentionOp>(op))
    return selectAttention(attention, obstacleToCpuAttention(attentionShapeOf(attention)),
                           [&](Operation *part) { select(part); });
  // Every other operation has one fast kernel, which is used wherever it applies.
  std::string fast = llvm::isa<graph::MatMulOp>(op) ? "tiled"
                     : llvm::isa<graph::PoolOp>(op) ? "window"
                                                    : "rows";
  if (std::optional<std::string> reason = whyNoFastKernel(cast<graph::ProducerOp>(op), isa))
    recordSelection(op, graph::plainAlgorithm, Rejection(fast, *reason));
  else
    recordSelection(op, fast);
}

void CpuBackend::findBands(Operation *model) const { cpu::findBands(model, isa); }

static LogicalResult generateBand(Operation *op, const InstructionSet &isa, PlanBuilder &plan) {
  cpu::Band band = cpu::Band::around(op);
  std::optional<BandSchedule> schedule;
  if (band.window)
    schedule = scheduleBand(band.shape(), isa);
  if (!schedule)
    return op->emitOpError("is in a band for which this target has no kernel");
  cpu::generateBand(band, *schedule, isa, plan);
  return success();
}

static LogicalResult generateConv(graph::ConvOp conv, const InstructionSet &isa,
                                  PlanBuilder &plan) {
  using Kind = ConvAlgorithm::Kind;
  const ConvAlgorithm *algorithm = findConvAlgorithm(selectedAlgorithm(conv));
  if (!algorithm || algorithm->kind == Kind::Plain)
    return conv.emitOpError("has no kernel for the algorithm ") << selectedAlgorithm(conv);
  if (std::optional<std::string> reason = whyNotApplicable(*algorithm, convShapeOf(conv), isa))
    return conv.emitOpError("cannot use ") << algorithm->name << ": " << *reason;
  if (algorithm->kind == Kind::Winograd)
    cpu::generateWinograd(conv, algorithm->variant, isa, plan);
  else if (algorithm->kind == Kind::Window)
    cpu::generateWindow(conv, isa, plan);
  else
    cpu::generateDirectConv(conv, isa, plan);
  return success();
}

LogicalResult CpuBackend::generate(Operation *op, PlanBuilder &plan) const {
  if (graph::zeroPointOf(op)) {
    cpu::generateQuantized(op, isa, plan);
    return success();
  }
  if (op->hasAttr(bandAttrName))
    return generateBand(op, isa, plan);
  if (auto conv = dyn_cast<graph::ConvOp>(op))
    return generateConv(conv, isa, plan);
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](graph::MapOp map) { cpu::generateMap(map, isa, plan); })
      .Case([&](graph::ReduceOp reduce) { cpu::generateReduce(reduce, isa, plan); })
      .Case([&](graph::RoutineOp routine) { cpu::generateRoutine(routine, isa, plan); })
      .Case([&](graph::MatMulOp matmul) { cpu::generateMatMul(matmul, isa, plan); })
      .Case([&](graph::PoolOp pool) { cpu::generateWindow(pool, isa, plan); })
      .Case([&](graph::SoftmaxOp softmax) { cpu::generateSoftmax(softmax, isa, plan); })
      .Case([&](graph::AttentionOp attention) { cpu::generateAttention(attention, isa, plan); })
      .Case([&](graph::NormOp norm) { cpu::generateNorm(norm, isa, plan); })
      .DefaultUnreachable("an operation has no generator");
  return success();
}

} // namespace castnn
