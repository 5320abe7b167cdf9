// Which instructions a kernel needs of the CPU, going by its operations.
#pragma once

#include "mlir/IR/Operation.h"

namespace castnn {

// `code` is a kernel, or a module of them.

bool usesVectors(mlir::Operation *code);

/// Not every CPU of a target has dot products of bytes, so such a kernel is compiled both ways.
bool usesByteProducts(mlir::Operation *code);

/// These take instructions that `create` must check for.
bool usesBfloat16Products(mlir::Operation *code);
bool convertsFloat16Vectors(mlir::Operation *code);

} // namespace castnn
