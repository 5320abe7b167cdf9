// Computes a norm whose rows are not contiguous in the order in which its input is stored.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace castnn {

/// Replaces `op` with reductions and maps, and gives those in order. All its statistics take one
/// pass over the input.
llvm::SmallVector<mlir::Operation *> expandInStoredOrder(graph::NormOp op);

} // namespace castnn
