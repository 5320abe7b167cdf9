// Chooses among the two fused attention kernels and separate matmuls.
#pragma once

#include "dialects/graph/GraphOps.h"
#include "targets/opencl/schedule/MmaAttentionTile.h"

namespace castnn::opencl {

/// Nothing unless the precision, the sizes and the device suit tensor cores.
std::optional<MmaAttentionTile> mmaTileOf(graph::AttentionOp op, const DeviceProfile &profile);

/// Why two matmuls and a softmax suit `op` better than either kernel, or "".
llvm::StringRef obstacleToAttentionKernels(graph::AttentionOp op, const DeviceProfile &profile);

/// An `#opencl.attention` or an `#opencl.decoding`.
mlir::Attribute attentionScheduleFor(graph::AttentionOp op, const DeviceProfile &profile);

} // namespace castnn::opencl
