// Records on an op what a target selected for it.
#pragma once

#include "dialects/graph/GraphOps.h"

#include <string>

namespace castnn {

/// The name of an algorithm that lost, and why.
using Rejection = std::pair<std::string, std::string>;

void recordSelection(mlir::Operation *op, Algorithm algorithm,
                     llvm::ArrayRef<Rejection> rejected = {});

/// As in the manifest, where the kernels of a quantised op have names of their own.
std::string manifestNameOf(Algorithm algorithm, mlir::Operation *op);

} // namespace castnn
