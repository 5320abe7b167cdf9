// The kernel for an ensemble of decision trees.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "dialects/graph/TreeOps.h"
#include "targets/cpu/isa/InstructionSet.h"

namespace castnn::cpu {

void generateTrees(graph::TreesOp op, const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
