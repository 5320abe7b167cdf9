// Selects the matmuls of float64, int32 and int64, and writes and reads their schedules.
#pragma once

#include "dialects/cpu/CpuAttributes.h"
#include "dialects/graph/GraphOps.h"
#include "targets/cpu/schedule/TypedGemmSchedule.h"

#include "llvm/Support/Error.h"

namespace castnn::cpu {

/// Nothing if `op` is no such matmul.
std::optional<TypedGemmShape> typedGemmOf(mlir::Operation *op);

TypedGemmAttr toAttr(mlir::MLIRContext *context, const TypedGemmSchedule &schedule);
llvm::Expected<TypedGemmSchedule> readTypedGemm(mlir::Operation *op, TypedGemmAttr attr,
                                                const InstructionSet &isa);

} // namespace castnn::cpu
