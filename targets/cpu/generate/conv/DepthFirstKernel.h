// The layers that a CPU computes in one kernel, around a depthwise convolution or a pool.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "dialects/graph/GraphOps.h"
#include "targets/cpu/schedule/DepthFirstSchedule.h"

namespace castnn::cpu {

/// `DepthFirstShape` says what each is. All but the window may be null.
struct FusedLayers {
  graph::ConvOp head;
  graph::ProducerOp window;
  graph::ConvOp tail;
  /// In place of a tail: a reduction of the window's result over all positions.
  graph::ReduceOp summary;
  graph::PoolOp pool;

  llvm::SmallVector<mlir::Operation *> ops() const;
  DepthFirstShape shape() const;
};

void generateDepthFirst(FusedLayers layers, const DepthFirstSchedule &schedule,
                        const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
