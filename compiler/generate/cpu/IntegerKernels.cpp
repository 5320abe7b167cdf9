#include "compiler/generate/cpu/IntegerKernels.h"

#include "compiler/generate/Backend.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Shapes.h"
#include "compiler/generate/cpu/Kernels.h"
#include "compiler/select/IntegerSchedule.h"
#include "compiler/select/WindowSchedule.h"
#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace castnn::cpu {

constexpr StringLiteral depthwise = "int8-depthwise";
constexpr StringLiteral grouped = "int8-grouped";
constexpr StringLiteral winograd = "int8-winograd";

using Reason = std::optional<std::string>;

static Reason whyNoWinograd(graph::ConvOp conv, const InstructionSet &isa, StringRef request) {
  ConvShape shape = convShapeOf(conv);
  if (Reason reason = whyNotIntegerWinograd(shape, isa))
    return reason;
  if (!request.starts_with("winograd") && request != "auto")
    return (request + " was asked for").str();
  if (request == "auto" && !winogradSavesIntegerWork(shape, isa))
    return "its transforms would cost what it saves";
  if (!graph::typeOf(conv.getFilter()).getElementType().isInteger(8) || !sumsFitWinograd(conv))
    return "a sum could need more than 26 bits";
  return std::nullopt;
}

/// The algorithms for `op`, the best first, each with the reason why it does not apply.
static SmallVector<std::pair<StringRef, Reason>, 4>
candidatesFor(Operation *op, const InstructionSet &isa, StringRef request) {
  auto isEmpty = [](Value operand) { return graph::typeOf(operand).getNumElements() == 0; };
  if (llvm::isa<graph::MatMulOp>(op))
    return {{"int8-tiled",
             llvm::any_of(op->getOperands(), isEmpty) ? Reason("an operand is empty") : Reason()}};
  if (auto pool = dyn_cast<graph::PoolOp>(op)) {
    ConvShape shape = convShapeOf(pool);

    Reason reason = whyNoSchedule(shape);
    return {{"int8-window", reason ? reason : whyNotWindow(WindowKind::Depthwise, shape, isa)}};
  }
  if (request == graph::plainAlgorithm)
    return {};
  auto conv = cast<graph::ConvOp>(op);
  ConvShape shape = convShapeOf(conv);
  bool hasBytes = graph::typeOf(conv.getFilter()).getElementType().isInteger(8);
  return {{depthwise, whyNotIntegerWindow(WindowKind::Depthwise, shape, isa)},
          {grouped, whyNotIntegerWindow(WindowKind::Grouped, shape, isa)},
          {winograd, whyNoWinograd(conv, isa, request)},
          {shape.isPointwise() ? "int8-pointwise" : "int8-direct",
           hasBytes ? whyNotIntegerProduct(shape, isa) : "the filter does not hold bytes"}};
}

void selectQuantized(Operation *op, const InstructionSet &isa, StringRef request) {
  SmallVector<Rejection> rejected;
  for (const auto &[algorithm, reason] : candidatesFor(op, isa, request)) {
    if (!reason)
      return recordSelection(op, algorithm, rejected);
    rejected.emplace_back(algorithm, *reason);
  }
  recordSelection(op, graph::plainAlgorithm, rejected);
}

void generateQuantized(Operation *op, const InstructionSet &isa, PlanBuilder &plan) {
  if (auto matmul = dyn_cast<graph::MatMulOp>(op))
    generateIntegerMatMul(matmul, isa, plan);
  else if (llvm::isa<graph::PoolOp>(op) ||
           llvm::is_contained({depthwise, grouped}, selectedAlgorithm(op)))
    generateWindow(cast<graph::ProducerOp>(op), isa, plan);
  else if (selectedAlgorithm(op) == winograd)
    generateIntegerWinograd(cast<graph::ConvOp>(op), isa, plan);
  else
    generateIntegerConv(cast<graph::ConvOp>(op), isa, plan);
}

void storeFloatTotals(KernelBuilder &k, graph::ProducerOp op, ArrayRef<Index> indices, Val totals,
                      Lanes lanes) {
  Val computed = convert(totals, op.getElementRegion().getArgument(0).getType());
  storeElements(k, op, indices, computed, lanes);
  if (computed.isFloat())
    return;
  // The totals are whole numbers, so they need not be converted there and back.
  for (Operation *user : computed.get().getUsers())
    if (isa<arith::SIToFPOp>(user))
      user->getResult(0).replaceAllUsesWith(totals.get());
}

void fuseRounding(Operation *kernel) {
  kernel->walk([](arith::FPToSIOp conversion) {
    auto rounding = conversion.getIn().getDefiningOp<math::RoundEvenOp>();
    if (!rounding || !isa<VectorType>(conversion.getType()))
      return;
    OpBuilder ir(conversion);
    conversion.replaceAllUsesWith(kernel::RoundOp::create(ir, conversion.getLoc(),
                                                          conversion.getType(),
                                                          rounding.getOperand())
                                      .getResult());
    conversion.erase();
  });
}

} // namespace castnn::cpu
