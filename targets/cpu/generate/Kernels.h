// The CPU's kernel generators. Each adds the launches that compute one operation by its schedule.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "dialects/graph/GraphOps.h"
#include "targets/cpu/schedule/AttentionSchedule.h"
#include "targets/cpu/schedule/DirectSchedule.h"
#include "targets/cpu/schedule/WindowSchedule.h"
#include "targets/cpu/schedule/WinogradSchedule.h"

namespace castnn::cpu {

void generateMap(graph::MapOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateRoutine(graph::RoutineOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateReduce(graph::ReduceOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateSoftmax(graph::SoftmaxOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateNorm(graph::NormOp op, const InstructionSet &isa, PlanBuilder &plan);

void generateMatMul(graph::MatMulOp op, const GemmSchedule &schedule, const InstructionSet &isa,
                    PlanBuilder &plan);
void generateDirectConv(graph::ConvOp op, const DirectSchedule &schedule, const InstructionSet &isa,
                        PlanBuilder &plan);
void generateWinograd(graph::ConvOp op, const WinogradSchedule &schedule, const InstructionSet &isa,
                      PlanBuilder &plan);
/// A pool, or a convolution of any `WindowKind`.
void generateWindow(graph::ProducerOp op, const WindowSchedule &schedule, const InstructionSet &isa,
                    PlanBuilder &plan);
void generateAttention(graph::AttentionOp op, const AttentionSchedule &schedule,
                       const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
