// The layers that a CPU computes in one kernel, around a depthwise convolution or a pool.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "compiler/select/BandSchedule.h"
#include "dialects/graph/GraphOps.h"

namespace castnn::cpu {

/// `BandShape` says what each is. All but the window may be null.
struct Band {
  graph::ConvOp head;
  graph::ProducerOp window;
  graph::ConvOp tail;
  /// In place of a tail: a reduction of the window's result over all positions.
  graph::ReduceOp summary;
  graph::PoolOp pool;

  /// The band that `findBands` made of `op` and its neighbours.
  static Band around(mlir::Operation *op);

  llvm::SmallVector<mlir::Operation *> ops() const;
  BandShape shape() const;
};

/// Marks the bands that save time, among ops whose algorithms are selected.
void findBands(mlir::Operation *model, const InstructionSet &isa);

void generateBand(Band band, const BandSchedule &schedule, const InstructionSet &isa,
                  PlanBuilder &plan);

} // namespace castnn::cpu
