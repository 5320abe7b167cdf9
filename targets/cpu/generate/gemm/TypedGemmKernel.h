// The kernel for a matmul of float64, int32 or int64: a Goto-style GEMM in the operands' own type.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "targets/cpu/schedule/TypedGemmSchedule.h"

namespace castnn::cpu {

void generateTypedGemm(graph::MatMulOp op, const TypedGemmSchedule &schedule,
                       const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
