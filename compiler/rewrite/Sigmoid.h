// Finds the logistic function among the scalar or vector ops that it is decomposed into.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace castnn {

/// The x of `1 / (1 + exp(-x))`, if `quotient` is that.
inline mlir::Value sigmoidArgument(mlir::arith::DivFOp quotient) {
  using namespace mlir;
  auto sum = quotient.getRhs().getDefiningOp<arith::AddFOp>();
  if (!sum || !matchPattern(quotient.getLhs(), m_OneFloat()) ||
      !matchPattern(sum.getRhs(), m_OneFloat()))
    return nullptr;
  auto power = sum.getLhs().getDefiningOp<math::ExpOp>();
  auto negation = power ? power.getOperand().getDefiningOp<arith::NegFOp>() : nullptr;
  return negation ? negation.getOperand() : nullptr;
}

} // namespace castnn
