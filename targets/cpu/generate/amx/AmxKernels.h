// The kernels for matmuls, convolutions and attention on AMX, in int8 or bf16.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "targets/cpu/schedule/AmxSchedule.h"

namespace castnn::cpu {

/// Of a matmul or a convolution.
AmxGemm amxGemmOf(graph::ProducerOp op);

void generateAmxGemm(graph::ProducerOp op, const AmxSchedule &schedule, const InstructionSet &isa,
                     PlanBuilder &plan);

/// The arguments are those of `#cpu.amx_attention`.
void generateAmxAttention(graph::AttentionOp op, int64_t runs, int64_t tasks, PlanBuilder &plan);

} // namespace castnn::cpu
