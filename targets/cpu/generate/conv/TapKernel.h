// A convolution as one GEMM for each tap, which reads the input in place and never meets padding.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "dialects/graph/GraphOps.h"
#include "targets/cpu/schedule/TapSchedule.h"

namespace castnn::cpu {

void generateTapGemms(graph::ConvOp op, const GemmSchedule &gemm, const InstructionSet &isa,
                      PlanBuilder &plan);

} // namespace castnn::cpu
