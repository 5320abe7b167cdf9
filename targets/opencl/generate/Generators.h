// The OpenCL kernels of the operations that are no GEMMs.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "compiler/generate/Pointer.h"
#include "dialects/graph/GraphOps.h"
#include "targets/opencl/schedule/AttentionTile.h"
#include "targets/opencl/schedule/DecodingTile.h"
#include "targets/opencl/schedule/MmaAttentionTile.h"
#include "targets/opencl/schedule/WorkGroups.h"

namespace castnn::opencl {

/// A map, a reduce or a routine, with a work-item for each element or task, or for four elements.
void addPlain(PlanBuilder &plan, mlir::Operation *op);

/// A reduction, whose terms the work-items of a group share where there are few results.
void addReduction(PlanBuilder &plan, graph::ReduceOp op, const GroupLimits &limits);

/// Softmax or norm, in one launch.
void addRowOperation(PlanBuilder &plan, graph::ProducerOp op, const Teams &teams);

/// Attention in tiles of queries. A run with more than one part of the keys has a second launch.
void addAttention(PlanBuilder &plan, graph::AttentionOp op, const AttentionTile &tile,
                  int64_t mostParts, const std::optional<MmaAttentionTile> &onCores);

/// The same for few queries.
void addFlashDecoding(PlanBuilder &plan, graph::AttentionOp op, const DecodingTile &tile);

/// Why `addWindow` does not suit a pool or a convolution, or the empty string.
llvm::StringRef obstacleToWindow(graph::ProducerOp op);

/// The channels that a work-item of `addWindow` takes.
Lanes windowLanesOf(graph::ProducerOp op);

/// Whether the window is large enough for a work-item on each of its lines, and a group holds
/// those.
bool canShareLines(graph::ProducerOp op);

/// Whether a convolution's window is too large to be unrolled anyway, small enough to be, and
/// shares all but one of each line's inputs with its neighbour.
bool canUnroll(graph::ProducerOp op);

/// A pool or a depthwise convolution.
void addWindow(PlanBuilder &plan, graph::ProducerOp op, const WindowSchedule &schedule);

} // namespace castnn::opencl
