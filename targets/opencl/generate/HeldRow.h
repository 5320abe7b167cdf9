// A norm whose row a team holds in registers, so that it reads each element once.
#pragma once

#include "targets/opencl/generate/WorkItems.h"

namespace castnn::opencl {

/// Whether rows of `norm` are whole vectors of floats.
bool hasVectorRows(graph::NormOp norm);

/// One of the work-items that share a row.
struct RowMember {
  Index number;
  int64_t members;
  /// Gives each member the sum of all their values. No member gets past it before all have come.
  llvm::function_ref<Val(Val)> sum;
};

/// Calls `finish` for each of the member's vectors, before the epilogue.
void normalizeHeldRow(KernelBuilder &k, graph::NormOp norm, const Indices &row,
                      const RowMember &member,
                      llvm::function_ref<void(const Indices &at, Val normalized)> finish);

} // namespace castnn::opencl
