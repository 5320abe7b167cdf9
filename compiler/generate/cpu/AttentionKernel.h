// The CPU's fused attention.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "compiler/select/InstructionSet.h"
#include "dialects/graph/GraphOps.h"

namespace castnn::cpu {

/// Takes the fused kernel, or replaces `op` with its parts and calls `select` on each.
void selectAttention(graph::AttentionOp op, llvm::function_ref<void(mlir::Operation *)> select);

void generateAttention(graph::AttentionOp op, const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
