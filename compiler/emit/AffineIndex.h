// Converts between the affine maps that IR stores and `Index`, which simplifies them.
#pragma once

#include "compiler/support/Index.h"

#include "mlir/IR/AffineMap.h"

namespace castnn {

/// The results of `map` at `indices`.
Indices applyMap(mlir::AffineMap map, llvm::ArrayRef<Index> indices);

/// The map from variables 0 to `rank - 1` to `results`.
mlir::AffineMap toMap(mlir::MLIRContext *context, unsigned rank, llvm::ArrayRef<Index> results);

} // namespace castnn
