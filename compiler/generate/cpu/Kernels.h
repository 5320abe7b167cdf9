// The CPU's kernel generators. Each adds the launches that compute one operation.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "compiler/select/InstructionSet.h"
#include "compiler/select/WinogradMatrices.h"
#include "dialects/graph/GraphOps.h"

namespace castnn::cpu {

void generateMap(graph::MapOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateRoutine(graph::RoutineOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateReduce(graph::ReduceOp op, const InstructionSet &isa, PlanBuilder &plan);

void generateMatMul(graph::MatMulOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateDirectConv(graph::ConvOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateWinograd(graph::ConvOp op, WinogradVariant variant, const InstructionSet &isa,
                      PlanBuilder &plan);
/// A pool, or a convolution of any `WindowKind`.
void generateWindow(graph::ProducerOp op, const InstructionSet &isa, PlanBuilder &plan);

void generateSoftmax(graph::SoftmaxOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateAttention(graph::AttentionOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateNorm(graph::NormOp op, const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
