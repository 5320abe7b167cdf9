// What the kernels of heavy ops need of their operands' strides.
#pragma once

#include "compiler/support/Arithmetic.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

/// Whether `use` is content if the tensor under its views has `rootStrides`. Only an operand of a
/// heavy op is ever not.
bool acceptsStrides(mlir::OpOperand &use, llvm::ArrayRef<int64_t> rootStrides);
/// The same for every use of `root`, and for the op that writes it.
bool canHaveStrides(mlir::Value root, llvm::ArrayRef<int64_t> strides);

/// The strides that give the elements of `tensor` the strides `wanted`, for the tensor under its
/// views. There are none unless the views show each element once, and in a regular way.
std::optional<Shape> rootStridesFor(mlir::Value tensor, llvm::ArrayRef<int64_t> wanted);

} // namespace castnn
