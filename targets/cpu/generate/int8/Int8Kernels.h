// The generators of quantised convolutions and matmuls.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "dialects/graph/GraphOps.h"
#include "targets/cpu/schedule/Int8Schedule.h"

namespace castnn::cpu {

void generateInt8MatMul(graph::MatMulOp op, const GemmSchedule &schedule, const InstructionSet &isa,
                        PlanBuilder &plan);
void generateInt8Pointwise(graph::ConvOp op, const GemmSchedule &schedule,
                           const InstructionSet &isa, PlanBuilder &plan);
void generateInt8DirectConv(graph::ConvOp op, const DirectSchedule &schedule,
                            const InstructionSet &isa, PlanBuilder &plan);

/// Whether no input can make an accumulator too large for Winograd's algorithm. The filter is a
/// constant.
bool accumulatorsFitWinograd(graph::ConvOp op);
void generateInt8Winograd(graph::ConvOp op, const Int8WinogradSchedule &schedule,
                          const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
