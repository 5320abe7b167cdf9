#include "compiler/select/Selection.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace castnn {

void recordSelection(Operation *op, Algorithm algorithm, ArrayRef<Rejection> rejected) {
  mlir::Builder attributes(op);
  NamedAttrList reasons;
  for (const auto &[name, reason] : rejected)
    reasons.set(name, attributes.getStringAttr(reason));
  op->setAttr(graph::algorithmAttrName, graph::AlgorithmAttr::get(op->getContext(), algorithm));
  if (reasons.empty())
    op->removeAttr(graph::rejectedAttrName);
  else
    op->setAttr(graph::rejectedAttrName, reasons.getDictionary(op->getContext()));
}

std::string manifestNameOf(Algorithm algorithm, Operation *op) {
  if (algorithm == Algorithm::Plain || !graph::zeroPointOf(op))
    return nameOf(algorithm).str();
  return isWinograd(algorithm) ? "int8-winograd" : "int8-" + nameOf(algorithm).str();
}

} // namespace castnn
