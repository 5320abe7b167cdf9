// Decides whether a scalar region can run in OpenCL's vector types.
#pragma once

#include "compiler/support/Index.h"

#include "mlir/IR/Region.h"

namespace castnn::opencl {

/// Whether all that varies by lane in `region`, at `indices`, has a vector form in OpenCL C.
bool hasVectorForms(mlir::Region &region, llvm::ArrayRef<Index> indices);

} // namespace castnn::opencl
