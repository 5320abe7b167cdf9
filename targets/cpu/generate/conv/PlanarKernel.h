// A convolution or a pool on planes (NCHW). A convolution is then an implicit GEMM with the roles
// swapped: weights are broadcast from where they lie, and vectors run along the input's lines.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "dialects/graph/GraphOps.h"
#include "targets/cpu/schedule/PlanarSchedule.h"

namespace castnn::cpu {

void generatePlanar(graph::ProducerOp op, const PlanarSchedule &schedule, const InstructionSet &isa,
                    PlanBuilder &plan);

} // namespace castnn::cpu
