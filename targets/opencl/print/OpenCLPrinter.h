// Prints kernels as OpenCL C 1.1.
#pragma once

#include "targets/bundle/Plan.h"

#include "mlir/IR/BuiltinOps.h"

namespace castnn::opencl {

/// Sets the plan's prelude and device kernels. Each kernel's name starts with `prefix`.
mlir::LogicalResult printKernels(mlir::ModuleOp module, llvm::StringRef prefix, Plan &plan);

} // namespace castnn::opencl
