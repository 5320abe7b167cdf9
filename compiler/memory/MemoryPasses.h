// The passes that follow algorithm selection, in the order in which they run.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn {

/// Expands each heavy op for which no algorithm, or the plain one, was selected.
void expandPlainOps(mlir::func::FuncOp model);

/// Marks the ops whose kernels must keep denormals.
void markDenormals(mlir::func::FuncOp model);

/// Gives each result a place, and adds the copies without which some op's needs would not be met.
/// A place in the arena is still relative: its `index` numbers a buffer. A fused group that a
/// copy would interrupt, or that would write what it reads, is taken apart.
void assignBuffers(mlir::func::FuncOp model);

/// Where the inputs' sizes vary, gives each op the box that its users need.
void inferBoxes(mlir::func::FuncOp model);

/// Gives each of those buffers its offset in the arena.
void planArena(mlir::func::FuncOp model);

/// Checks that each tensor has a place, that each op finds its operands where and how it needs
/// them, and that none overwrites what is still needed.
mlir::LogicalResult verifyMemoryPlan(mlir::func::FuncOp model);

} // namespace castnn
