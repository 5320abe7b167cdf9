// Bands: runs of ops that one kernel computes together, a few lines or channels at a time.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn {

/// From selection: ops with the same number form a band. Only views and constants lie between them.
constexpr llvm::StringLiteral bandAttrName = "band";

/// The next op of the block that is no view or constant.
mlir::Operation *nextComputation(mlir::Operation *op);

/// The ops of the band that `op` is in, in order; `op` alone if it is in none.
llvm::SmallVector<mlir::Operation *> bandOf(mlir::Operation *op);

/// Whether only the band that computes `tensor` uses it, so that it needs no place in the arena.
bool staysInBand(mlir::Value tensor);

/// What the band of `op` writes to memory, and what it reads from outside itself.
llvm::SmallVector<mlir::Value> storedResultsOf(mlir::Operation *op);
llvm::SmallVector<mlir::Value> tensorsUsedByBand(mlir::Operation *op);

/// Once buffers are assigned, takes apart each band that a copy now interrupts, or that would write
/// memory which it also reads.
void dissolveUnsafeBands(mlir::func::FuncOp model);

} // namespace castnn
