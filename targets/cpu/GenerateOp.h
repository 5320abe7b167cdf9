// Hands an op, with the schedule that its attributes give, to the generator of its algorithm.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "targets/cpu/isa/InstructionSet.h"

namespace castnn::cpu {

/// As `Backend::generate`.
mlir::LogicalResult generateOp(mlir::Operation *op, const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
