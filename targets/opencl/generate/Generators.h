// The OpenCL kernels of the operations that are no matrix products.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "dialects/graph/GraphOps.h"
#include "targets/opencl/schedule/DeviceProfile.h"

namespace castnn::opencl {

/// A map, a reduce or a routine, with a work-item for each element or task, or for four elements.
void addPlain(PlanBuilder &plan, mlir::Operation *op);

/// A reduction, whose terms the work-items of a group share where there are few results.
void addReduction(PlanBuilder &plan, graph::ReduceOp op, const DeviceProfile &profile);

/// Softmax or norm, in one launch.
void addRowOperation(PlanBuilder &plan, graph::ProducerOp op, const DeviceProfile &profile);

/// Attention in one launch, for a shape to which `obstacleToFusedAttention` has no objection.
void addAttention(PlanBuilder &plan, graph::AttentionOp op, const DeviceProfile &profile);

/// Why `addWindow` does not suit a pool or a convolution, or the empty string.
llvm::StringRef obstacleToWindow(graph::ProducerOp op);

/// A pool or a depthwise convolution.
void addWindow(PlanBuilder &plan, graph::ProducerOp op, const DeviceProfile &profile);

} // namespace castnn::opencl
