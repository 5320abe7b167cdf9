// Walks and edits a graph of tensors, seeing through its views.
#pragma once

#include "compiler/emit/GraphBuilder.h"
#include "compiler/emit/Views.h"

namespace castnn {

/// Calls `visit` on each op of `graph` in order, after the ops of any graphs that it holds.
/// `visit` may erase that op and earlier ones; ops that it adds are not visited.
void forEachOp(mlir::Region &graph, llvm::function_ref<void(mlir::Operation *)> visit);

/// The op on tensors that `op` is, or that holds it in a scalar region.
mlir::Operation *tensorOpOf(mlir::Operation *op);

/// Whether `holds` is true of each use of `tensor`, or of a view of it, by an op that is no view.
bool allUses(mlir::Value tensor, llvm::function_ref<bool(mlir::OpOperand &)> holds);
bool isUsedOnlyBy(mlir::Value tensor, mlir::Operation *user);

bool isConstantTensor(mlir::Value tensor);
inline int64_t elementCount(mlir::Value tensor) { return graph::typeOf(tensor).getNumElements(); }

/// Erases each op that defines one of `tensors` and has no use, and then what only those used.
void eraseDead(llvm::ArrayRef<mlir::Value> tensors);
/// These also erase what only `op`, or the operand, used.
void eraseOp(mlir::Operation *op);
void replaceOp(mlir::Operation *op, mlir::ValueRange values);
void replaceOperand(mlir::OpOperand &operand, mlir::Value value);

/// Makes a view of a view one view, and makes reads name the tensor under the views. Gives false
/// if `op` was a view, which may be gone.
bool bypassViews(mlir::Operation *op);

/// The location that names the nodes of `first` and then those of `second`.
mlir::Location joinLocations(mlir::Location first, mlir::Location second);

/// Replaces a heavy op with the primitives, and gives those in order; the last has its result.
llvm::SmallVector<mlir::Operation *> expandInPlace(graph::ProducerOp op);

} // namespace castnn
