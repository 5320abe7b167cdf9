// Moves a loop of independent trips inside the loops that it holds.
#pragma once

#include "compiler/generate/KernelBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace castnn::cpu {

/// Makes `loop`, which carries nothing and has at most `mostTrips` trips, the innermost one. The
/// vectors that its inner loops carry then lie in scratch. It stays where it is if their bounds
/// depend on it, or if they carry anything else. Each `jammedSteps` of an inner loop share one
/// visit to the scratch.
void sinkLoop(KernelBuilder &k, mlir::scf::ForOp loop, int64_t mostTrips, int64_t jammedSteps);

} // namespace castnn::cpu
