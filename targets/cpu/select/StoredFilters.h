// Spends the room that a library has beside its weights on Winograd's transformed filters.
#pragma once

#include "targets/cpu/isa/InstructionSet.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn::cpu {

/// Schedules with a stored filter the layers that gain most for each byte, as far as the library
/// stays within 1.25 times the model. So many `plans` of the model share that room.
void storeFilters(mlir::func::FuncOp model, int64_t plans, const InstructionSet &isa);

} // namespace castnn::cpu
