// Chooses the algorithms of quantised convolutions, matmuls and pools.
#include "compiler/select/Selection.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/int8/Int8Kernels.h"
#include "targets/cpu/select/CpuSelection.h"
#include "targets/cpu/select/GemmInstructions.h"
#include "targets/cpu/select/MergeGroups.h"

using namespace mlir;

namespace castnn::cpu {

using Reason = std::optional<std::string>;

static Reason whyNotTiled(graph::MatMulOp op, const InstructionSet &isa) {
  if (hasEmptyOperand(op))
    return "an operand is empty";
  ArrayRef<int64_t> lhs = graph::shapeOf(op.getLhs());
  int64_t rows = lhs.end()[-2];
  int64_t columns = op.getType().getShape().back();
  if (Reason reason = whyNotPacked(distinctBytes(op.getRhs()), rows, columns, isa))
    return reason;
  return whyNotInt8Rows(product(lhs.drop_back(2)), rows, lhs.back(), columns, isa);
}

/// The best first.
static SmallVector<Algorithm> candidatesFor(Operation *op) {
  if (!llvm::isa<graph::ConvOp>(op))
    return {llvm::isa<graph::PoolOp>(op) ? Algorithm::Window : Algorithm::Tiled};
  return {Algorithm::Depthwise, Algorithm::Grouped, Algorithm::WinogradF4x3, gemmAlgorithmOf(op)};
}

Reason whyInt8AlgorithmFails(Operation *op, Algorithm algorithm, const InstructionSet &isa) {
  if (!llvm::is_contained(candidatesFor(op), algorithm))
    return "it has no int8 kernel for such a layer";
  if (auto matmul = dyn_cast<graph::MatMulOp>(op))
    return whyNotTiled(matmul, isa);
  ConvShape shape = windowShapeOf(cast<graph::ProducerOp>(op));
  auto conv = dyn_cast<graph::ConvOp>(op);
  if (!conv)
    return whyNotPool(shape, isa);
  if (isSlidingWindow(algorithm))
    return whyNotInt8Window(windowKindOf(algorithm), shape, isa);
  bool hasInt8Filter = graph::typeOf(conv.getFilter()).getElementType().isInteger(8);
  if (!isWinograd(algorithm))
    return hasInt8Filter ? whyNotInt8Gemm(shape, isa) : "the filter is not int8";
  if (Reason reason = whyNotInt8Winograd(shape, isa))
    return reason;
  if (!hasInt8Filter || !accumulatorsFitWinograd(conv))
    return "a sum could need more than 26 bits";
  return std::nullopt;
}

/// Comes before the look at the filter's elements, which takes longer.
static Reason whyWinogradIsUnwanted(graph::ConvOp conv, const InstructionSet &isa,
                                    ConvRequest request) {
  ConvShape shape = convShapeOf(conv);
  if (request.asksForWinograd() || whyNotInt8Winograd(shape, isa))
    return std::nullopt;
  if (!request.isAuto())
    return (request.name() + " was asked for").str();
  if (!winogradSavesInt8Work(shape.typical(), isa))
    return "its transforms would cost what it saves";
  return std::nullopt;
}

void selectInt8Algorithm(Operation *op, const InstructionSet &isa, ConvRequest request) {
  auto conv = dyn_cast<graph::ConvOp>(op);
  if (conv && request.is(Algorithm::Plain))
    return recordSelection(op, Algorithm::Plain);
  if (conv && request.isAuto())
    mergeNarrowGroups(conv, isa);
  SmallVector<Rejection> rejected;
  for (Algorithm algorithm : candidatesFor(op)) {
    Reason reason = isWinograd(algorithm) ? whyWinogradIsUnwanted(conv, isa, request) : Reason();
    reason = reason ? reason : whyInt8AlgorithmFails(op, algorithm, isa);
    if (!reason)
      return recordSelection(op, algorithm, rejected);
    rejected.emplace_back(manifestNameOf(algorithm, op), *reason);
  }
  recordSelection(op, Algorithm::Plain, rejected);
}

} // namespace castnn::cpu
