// Records for selection and the generators which ops must round as the model does.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Sensitivity.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

void markExact(func::FuncOp model) {
  for (Operation *op : exactOpsOf(model))
    // The other ops have no algorithm that gives up exactness.
    if (isa<ConvOp, SoftmaxOp, NormOp>(op))
      op->setAttr(exactAttrName, UnitAttr::get(op->getContext()));
}

} // namespace castnn
