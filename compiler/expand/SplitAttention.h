// What attention means: two matmuls, and a softmax between them.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "mlir/IR/Builders.h"

#include <array>

namespace castnn {

/// Builds the three ops at `ir`, in order; the last has the result of `op`, which is left as it is.
std::array<graph::ProducerOp, 3> splitAttention(mlir::OpBuilder &ir, graph::AttentionOp op);

} // namespace castnn
