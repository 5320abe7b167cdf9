// Kernels for a reduction in which each lane of a vector is a result.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "targets/cpu/isa/InstructionSet.h"

namespace castnn::cpu {

/// The lanes run along `dim`, which is the result's last dimension of more than one element.
void reduceColumns(graph::ReduceOp op, size_t dim, const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
