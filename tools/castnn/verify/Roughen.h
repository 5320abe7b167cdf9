// Makes a model's arithmetic coarser, to show what rounding can do to its outputs.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn::cli {

struct Roughening {
  /// How many of a float's last bits change.
  unsigned bits = 0;
  /// If not, they are dropped from each float that is read or computed (one, if it has only 16), so
  /// that equal values stay equal. If so, they depend on the place of a float32 in its tensor.
  /// Small whole numbers stay exact either way.
  bool breaksTies = false;
};

void roughen(mlir::func::FuncOp model, Roughening roughening);

} // namespace castnn::cli
