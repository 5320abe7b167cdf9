// The kernel for a matmul that reads both operands in place.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "targets/cpu/schedule/UnpackedGemmSchedule.h"

namespace castnn::cpu {

void generateUnpackedGemm(graph::MatMulOp op, const UnpackedGemmSchedule &schedule,
                          const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
