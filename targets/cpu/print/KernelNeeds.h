// Which instructions a kernel needs of the CPU, going by its operations.
#pragma once

#include "mlir/IR/Operation.h"

namespace castnn {

// `code` is a kernel, or a module of them.

bool usesVectors(mlir::Operation *code);

/// Not every CPU of a target has an int8 dot product (`vpdpbusd`, `sdot`), so such a kernel is
/// compiled both ways.
bool usesInt8Dot(mlir::Operation *code);

/// These take instructions that `create` must check for.
bool usesBf16Dot(mlir::Operation *code);
bool convertsFloat16Vectors(mlir::Operation *code);

} // namespace castnn
