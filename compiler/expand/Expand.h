// What each heavy op means: its one plain lowering to map and reduce.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "mlir/IR/Builders.h"

namespace castnn {

/// Whether `op` is a producer other than map and reduce.
bool isHeavyOp(mlir::Operation *op);

/// Builds, at `ir`, primitives that compute the result of the heavy `op`, which is left as it is.
mlir::Value expandToPrimitives(mlir::OpBuilder &ir, graph::ProducerOp op);

} // namespace castnn
