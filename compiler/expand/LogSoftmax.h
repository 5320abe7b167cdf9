// A log-softmax is a softmax whose epilogue starts with a marked logarithm. The two are computed as
// one, `x - max(x) - log(sum)`, which stays finite where the softmax itself would underflow.
#pragma once

#include "compiler/emit/Builder.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

constexpr llvm::StringLiteral ofSoftmaxAttrName = "of_softmax";

/// For the epilogue of a softmax, on its argument.
inline Val logOfSoftmax(Val weight) {
  Val logarithm = log(weight);
  logarithm.get().getDefiningOp()->setAttr(ofSoftmaxAttrName, weight.builder().ir().getUnitAttr());
  return logarithm;
}

inline bool isLogOfSoftmax(mlir::Operation *op) { return op->hasAttr(ofSoftmaxAttrName); }

/// That logarithm, if `op` is a log-softmax; else null.
inline mlir::Operation *logarithmOf(graph::SoftmaxOp op) {
  mlir::Value weight = op.getEpilogue().getArgument(0);
  return weight.hasOneUse() && isLogOfSoftmax(*weight.user_begin()) ? *weight.user_begin()
                                                                    : nullptr;
}

} // namespace castnn
