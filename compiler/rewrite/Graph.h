// Walks and edits a graph of tensors, seeing through its views.
#pragma once

#include "compiler/emit/GraphBuilder.h"
#include "compiler/evaluate/Views.h"

namespace castnn {

/// Calls `visit` on each op of `graph` in order, after the ops in its branches or its loop body.
/// `visit` may erase that op and earlier ones; ops that it adds are not visited.
void forEachOp(mlir::Region &graph, llvm::function_ref<void(mlir::Operation *)> visit);

/// The op on tensors that `op` is, or that holds it in a scalar region.
mlir::Operation *tensorOpOf(mlir::Operation *op);

/// Whether `holds` is true of each use of `tensor`, or of a view of it, by an op that is no view.
bool allUses(mlir::Value tensor, llvm::function_ref<bool(mlir::OpOperand &)> holds);
bool isUsedOnlyBy(mlir::Value tensor, mlir::Operation *user);

bool isConstantTensor(mlir::Value tensor);
inline int64_t elementCount(mlir::Value tensor) { return graph::typeOf(tensor).getNumElements(); }

/// The row-major position of an element in the tensor under the views.
Index rootOffset(mlir::Value tensor, llvm::ArrayRef<Index> indices);
/// The same over the whole of `tensor`.
Index rootOffset(mlir::Value tensor);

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

/// Whether `read` takes a constant, without padding, at an `offset` that depends on no coordinate
/// but the last of `rank`.
bool isChannelConstant(graph::ReadOp read, const Index &offset, size_t rank);

/// Whether a constant can be replaced for `user` alone without making the weights much larger.
bool mayRewriteConstant(mlir::Value tensor, mlir::Operation *user);

/// Replaces a heavy op with the primitives, and gives those in order; the last has its result.
llvm::SmallVector<mlir::Operation *> expandInPlace(graph::ProducerOp op);

/// Replaces a tensor, which must depend on constants alone, with a constant; erases what that
/// leaves dead. Gives null, and changes nothing, if it cannot be evaluated. Narrow 16-bit
/// weights that were only moved stay narrow.
mlir::Value foldToConstant(mlir::Value tensor);

} // namespace castnn
