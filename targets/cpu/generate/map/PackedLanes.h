// Maps that give int8, int16 or bools work on whole registers of those: several to a 32-bit lane.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::cpu {

/// How many of the results of `body` share a lane; 1 if it has other results, or is not all
/// elementwise ops and plain reads.
int64_t resultsPerLane(mlir::Region &body);

/// Stores at `to` the `resultsPerLane` vectors of neighbouring results at `indices`. Those vary by
/// `Lanes::variable`, over all of them.
void storePacked(KernelBuilder &k, mlir::Region &body, llvm::ArrayRef<Index> indices,
                 const Pointer &to, int64_t width);

} // namespace castnn::cpu
