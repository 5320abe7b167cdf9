// Marks a module whose weights are to stay as small as the model stores them.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace castnn {

/// What would make the weights larger, such as widening or padding them, is then done by each run.
constexpr llvm::StringLiteral smallWeightsAttrName = "graph.small_weights";

inline bool keepsWeightsSmall(mlir::Operation *op) {
  return op->getParentOfType<mlir::ModuleOp>()->hasAttr(smallWeightsAttrName);
}

} // namespace castnn
