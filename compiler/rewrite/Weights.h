// Computes constants for a pass, and says which of them it may replace.
#pragma once

#include "compiler/constants/HostTensor.h"
#include "compiler/support/Index.h"

namespace castnn {

/// Whether `read` takes a constant, without padding, at an `offset` that depends on no coordinate
/// but the last of `rank`.
bool isChannelConstant(graph::ReadOp read, const Index &offset, size_t rank);

/// Whether a constant can be replaced for `user` alone without making the weights much larger.
bool mayRewriteConstant(mlir::Value tensor, mlir::Operation *user);

/// Whether `tensor` is a constant with floats of both signs and many digits, as training leaves.
/// Masks, filters of whole numbers and averages are not.
bool looksTrained(mlir::Value tensor);

/// Whether sums and products of a few numbers like `value` are exact in `f32`.
bool hasFewDigits(double value);

/// The elements of `tensor`; null if the evaluator cannot give them.
HostTensor tryEvaluate(mlir::Value tensor);
/// The same for the result of an op that was built only for this, and is erased.
HostTensor evaluateAndErase(mlir::Value tensor);

/// Replaces a tensor, which must depend on constants alone, with a constant; erases what that
/// leaves dead. Gives null, and changes nothing, if it cannot be evaluated. Compressed 16-bit
/// weights that were only moved stay compressed.
mlir::Value foldToConstant(mlir::Value tensor);

} // namespace castnn
