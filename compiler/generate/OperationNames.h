// Which operations of a model get kernels, and how manifests, comments and reports describe them.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"

#include <string>

namespace castnn {

/// The ops that get kernels, in order, with their names.
llvm::MapVector<mlir::Operation *, std::string> nameOperations(mlir::Operation *model);

/// As in the manifest. A fused group has those of its layers, joined by "+".
std::string operationAlgorithm(mlir::Operation *op);

/// The types and shapes that `op` reads and writes, as in "f32[1,8], f32[8,4] -> f32[1,4]".
std::string operationShapes(mlir::Operation *op);

} // namespace castnn
