// Keeps each kernel within the device's limit on parameters.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn::opencl {

/// Where an op reads more tensors than a kernel with `maxPointers` can take, copies the smallest of
/// them into one tensor for each element type, and has the op read those.
void joinSurplusTensors(mlir::func::FuncOp model, int64_t maxPointers);

} // namespace castnn::opencl
