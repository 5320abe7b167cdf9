// Hands an op, with the schedule that its attributes give, to the generator of its algorithm.
#pragma once

#include "compiler/generate/PlanBuilder.h"

namespace castnn::opencl {

/// As `Backend::generate`.
mlir::LogicalResult generateOp(mlir::Operation *op, PlanBuilder &plan);

} // namespace castnn::opencl
