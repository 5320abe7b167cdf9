// Makes a `graph.depth_first` of neighbouring ops, and takes one apart again.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace castnn {

/// The next op of the block that is no view or constant.
mlir::Operation *nextComputation(mlir::Operation *op);

/// Only views and constants may lie between the `layers`. Their places, if any, go to the group.
graph::DepthFirstOp fuseDepthFirst(llvm::ArrayRef<mlir::Operation *> layers,
                                   mlir::Attribute schedule);

/// Replaces `group` with its layers, and gives those.
llvm::SmallVector<mlir::Operation *> unfuse(graph::DepthFirstOp group);

/// The op that has the kernels of `op`: its fused group, or else itself.
mlir::Operation *kernelOpOf(mlir::Operation *op);

/// For the result of a group's layer: the group's result for it, or null if there is none. Any
/// other value stands for itself.
mlir::Value outsideGroup(mlir::Value root);

} // namespace castnn
