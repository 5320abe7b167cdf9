#include "compiler/generate/cpu/integer/IntegerKernels.h"

#include "compiler/generate/Backend.h"
#include "compiler/generate/Shapes.h"
#include "compiler/generate/cpu/Kernels.h"
#include "compiler/select/IntegerSchedule.h"
#include "compiler/select/WindowSchedule.h"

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

static Reason whyNotTiled(graph::MatMulOp op, const InstructionSet &isa) {
  if (hasEmptyOperand(op))
    return "an operand is empty";
  ArrayRef<int64_t> lhs = graph::shapeOf(op.getLhs());
  int64_t rows = lhs.end()[-2];
  int64_t columns = op.getType().getShape().back();
  if (Reason reason = whyNotPacked(distinctBytes(op.getRhs()), rows, columns, isa))
    return reason;
  return whyNotIntegerRows(product(lhs.drop_back(2)), rows, lhs.back(), columns, isa);
}

/// The algorithms for `op`, the best first, each with the reason why it does not apply.
static SmallVector<std::pair<StringRef, Reason>, 4>
candidatesFor(Operation *op, const InstructionSet &isa, StringRef request) {
  if (auto matmul = dyn_cast<graph::MatMulOp>(op))
    return {{"int8-tiled", whyNotTiled(matmul, isa)}};
  if (auto pool = dyn_cast<graph::PoolOp>(op))
    return {{"int8-window", whyNotPool(convShapeOf(pool), isa)}};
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

} // namespace castnn::cpu
