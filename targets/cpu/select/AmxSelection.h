// Chooses the ops that run on AMX, and writes and reads their schedules.
#pragma once

#include "compiler/generate/PlanBuilder.h"
#include "dialects/cpu/CpuAttributes.h"
#include "targets/cpu/schedule/ConvSelection.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn::cpu {

inline bool runsOnAmx(mlir::Operation *op) {
  return llvm::isa_and_present<AmxGemmAttr, AmxAttentionAttr>(graph::scheduleOf(op));
}

/// Gives each op that gains by AMX its algorithm and schedule, and has its input stored as bf16 if
/// it rounds that anyway. The weights are rounded already.
void selectAmx(mlir::func::FuncOp model, Precision precision, const InstructionSet &isa,
               const ConvPreference &preference);

/// For an op that has its algorithm. Null unless its operands' types and sizes call for AMX.
AmxGemmAttr defaultAmxSchedule(mlir::Operation *op, const InstructionSet &isa);

/// For an op that `runsOnAmx`. Fails if AMX cannot compute it by that schedule.
llvm::Error generateOnAmx(mlir::Operation *op, const InstructionSet &isa, PlanBuilder &plan);

} // namespace castnn::cpu
