// Decides whether the indices of a kernel fit 32 bits, in which GPUs compute much faster.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn::opencl {

/// Whether an index may leave the range of `int`, in launches of up to `workItems`, in groups
/// of `groupSize` or, with zero, of any size. Positions in a tensor never do, but those in a
/// convolution's padding can.
bool needsLongIndices(mlir::func::FuncOp kernel, int64_t workItems, int64_t groupSize);

} // namespace castnn::opencl
