// ONNX computes with sizes in int64, which some devices lack and all GPUs emulate.
#pragma once

#include "targets/opencl/print/LaunchFacts.h"

namespace castnn::opencl {

/// For a kernel whose indices fit 32 bits. If all its 64-bit integers are computed from sizes and
/// coordinates, and fit as well, gives them 32 bits.
void narrowSizes(mlir::func::FuncOp kernel, const LaunchFacts &facts);

} // namespace castnn::opencl
