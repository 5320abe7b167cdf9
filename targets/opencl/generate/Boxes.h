// Numbers the elements of a box with no gaps, so that a run launches only what it needs.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::opencl {

/// On the op that gives a coordinate in a box: its largest value, which its operands do not show.
constexpr llvm::StringLiteral largestAttrName = "largest";

/// `box.count()`, with a range that stays within the bounds.
SizeExpr countOf(const Box &box);

/// One axis that numbers the elements of `box`.
Box flattened(const Box &box);

/// The tiles of `side` elements along `dim` that cover `box`.
Box tiled(const Box &box, int64_t dim, int64_t side);

/// `size` as cost models take it: its typical value, and at least 1 unless it is always 0.
int64_t typicalOf(const SizeExpr &size);

/// The indices of element `number` of `box`.
Indices coordinatesIn(KernelBuilder &k, const Box &box, const Index &number);

/// The row-major position of that element within the bounds. Taking it apart again costs nothing.
Index positionIn(KernelBuilder &k, const Box &box, const Index &number);

/// `number / divisor` and `number % divisor`.
std::pair<Index, Index> splitBy(KernelBuilder &k, const Index &number, const SizeExpr &divisor);

/// The last index below `size`, for code that runs only if there is one.
Index lastOf(KernelBuilder &k, const SizeExpr &size);

} // namespace castnn::opencl
