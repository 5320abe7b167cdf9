// What the kernels of heavy ops need of their operands' strides.
#pragma once

#include "compiler/support/Arithmetic.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

bool hasContiguousRows(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> strides);

/// The strides of `tensor`, if it has plain ones when the tensor under its views has `rootStrides`.
/// That of a dimension of size 1 is 0.
std::optional<Shape> stridesThroughViews(mlir::Value tensor, llvm::ArrayRef<int64_t> rootStrides);

/// Whether `use` accepts `rootStrides` for the tensor under its views. Only heavy ops refuse any.
bool acceptsStrides(mlir::OpOperand &use, llvm::ArrayRef<int64_t> rootStrides);
/// The same for every use of `root`, and for the op that writes it.
bool canHaveStrides(mlir::Value root, llvm::ArrayRef<int64_t> strides);

/// The strides that give the elements of `tensor` the strides `wanted`, for the tensor under its
/// views. There are none unless the views show each element once, and in a regular way.
std::optional<Shape> rootStridesFor(mlir::Value tensor, llvm::ArrayRef<int64_t> wanted);

} // namespace castnn
