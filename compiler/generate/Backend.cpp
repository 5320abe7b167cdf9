#include "compiler/generate/Backend.h"

#include "compiler/evaluate/Expand.h"

using namespace mlir;

namespace castnn {

void recordSelection(Operation *op, StringRef algorithm, ArrayRef<Rejection> rejected) {
  mlir::Builder attributes(op);
  NamedAttrList reasons;
  for (const auto &[name, reason] : rejected)
    reasons.set(name, attributes.getStringAttr(reason));
  op->setAttr(graph::algorithmAttrName, attributes.getStringAttr(algorithm));
  if (!reasons.empty())
    op->setAttr(graph::rejectedAttrName, reasons.getDictionary(op->getContext()));
}

StringRef selectedAlgorithm(Operation *op) {
  auto name = op->getAttrOfType<StringAttr>(graph::algorithmAttrName);
  return name ? name.getValue() : StringRef(graph::plainAlgorithm);
}

void selectAlgorithms(ModuleOp module, const Backend &backend) {
  for (Operation &model : module.getOps())
    backend.lowerPrecision(&model);
  module.walk([&](graph::ProducerOp op) {
    if (isHeavyOp(op))
      backend.select(op);
  });
  backend.findBands(module);
}

} // namespace castnn
