// Chooses and generates the kernels of quantised convolutions, matmuls and pools.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "compiler/select/InstructionSet.h"
#include "dialects/graph/GraphOps.h"

namespace castnn::cpu {

/// `request` is as `--conv-algorithm` gives it.
void selectQuantized(mlir::Operation *op, const InstructionSet &isa, llvm::StringRef request);
void generateQuantized(mlir::Operation *op, const InstructionSet &isa, PlanBuilder &plan);

void generateIntegerMatMul(graph::MatMulOp op, const InstructionSet &isa, PlanBuilder &plan);
void generateIntegerConv(graph::ConvOp op, const InstructionSet &isa, PlanBuilder &plan);

/// Whether no input can make a sum too large for Winograd's algorithm. The filter is a constant.
bool sumsFitWinograd(graph::ConvOp op);
void generateIntegerWinograd(graph::ConvOp op, const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
