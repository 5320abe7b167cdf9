// Decides whether the indices of a kernel fit 32 bits, in which GPUs compute much faster.
#pragma once

#include "targets/opencl/print/LaunchFacts.h"

namespace castnn::opencl {

/// Whether an index may leave the range of `int` in any launch, at any sizes. Positions in a tensor
/// never do, but those in a convolution's padding can.
bool needsLongIndices(mlir::func::FuncOp kernel, const LaunchFacts &facts);

} // namespace castnn::opencl
