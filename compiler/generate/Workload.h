// How much work a graph operation is, whatever algorithm does it.
#pragma once

#include "mlir/IR/Operation.h"

namespace castnn {

struct Workload {
  /// Counted as for a direct convolution; an elementary function counts as several.
  int64_t flops = 0;
  /// Each element that is read or written, once.
  int64_t bytesMoved = 0;
};

Workload workloadOf(mlir::Operation *op);

/// Roughly how many instructions one run of a scalar region takes.
int64_t instructionsIn(mlir::Region &region);

} // namespace castnn
