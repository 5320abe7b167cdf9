// Which operations of a model get kernels, and what manifests and reports call them.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"

namespace castnn {

/// In the order in which they run. Memory is planned, so only primitives and heavy ops do work.
/// The first op of a band stands for all of it, here and below.
llvm::MapVector<mlir::Operation *, std::string> nameOperations(mlir::Operation *model);

/// Names the ONNX nodes that the operation computes.
mlir::Location operationLocation(mlir::Operation *op);
/// For a band, those of its ops joined by "+".
std::string operationAlgorithm(mlir::Operation *op);

} // namespace castnn
