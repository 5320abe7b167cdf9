// What is certain about a model's floats whatever its inputs are: how near zero each can come.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cmath>

namespace castnn {

/// Floats nearer zero than this have denormals among their digits, or among their differences.
constexpr double tinyFloat = 0x1p-100;

/// Of a scalar, or of all elements of a tensor. NaN is left aside.
struct FloatBound {
  double least = -HUGE_VAL;
  /// The least absolute value but for zero.
  double leastNonzero = 0;
  bool mayBeZero = true;

  double leastMagnitude() const { return mayBeZero ? 0 : leastNonzero; }
  bool mayBeDenormal() const { return leastNonzero < 0x1p-126; }
};

class FloatBounds {
public:
  explicit FloatBounds(mlir::func::FuncOp model);

  FloatBound of(mlir::Value value) const { return bounds.lookup(value); }

private:
  FloatBound ofResult(mlir::Operation *op);
  FloatBound ofElements(mlir::Value tensor);
  FloatBound ofComputed(mlir::Operation *producer);

  llvm::DenseMap<mlir::Value, FloatBound> bounds;
};

/// Whether two scalars are one value, or reads of one element.
bool isSameScalar(mlir::Value first, mlir::Value second);

} // namespace castnn
