// Divides a row of a softmax or a norm by one number.
#pragma once

#include "compiler/emit/Val.h"
#include "compiler/rewrite/Sensitivity.h"

namespace castnn {

/// Multiplies by the reciprocal, unless the op's result must be exact.
class RowDivisor {
public:
  RowDivisor(mlir::Operation *op, Val divisor)
      : divides(graph::isExact(op)), number(divides ? divisor : (1 / divisor).named("scale")) {}

  Val divide(Val dividend) const { return divides ? dividend / number : dividend * number; }

private:
  bool divides;
  Val number;
};

} // namespace castnn
