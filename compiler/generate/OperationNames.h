// Which operations of a model get kernels, and what manifests and reports call them.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"

namespace castnn {

/// In the order in which they run. Memory is planned, so only primitives and heavy ops do work.
llvm::MapVector<mlir::Operation *, std::string> nameOperations(mlir::Operation *model);

} // namespace castnn
