// The passes on the graph dialect, and the two pipelines that they form.
#pragma once

#include "mlir/Pass/PassManager.h"

namespace castnn {

/// Makes each pass, and both pipelines, available by name.
void registerGraphPasses();

/// Folds, lays out and fuses. The result computes the same without them. `passes` runs on a module.
void addOptimizationPasses(mlir::OpPassManager &passes);

/// After algorithm selection: expands what has no fast algorithm, makes copies explicit and gives
/// each tensor its place. `passes` runs on a module.
void addMemoryPasses(mlir::OpPassManager &passes);
void addMemoryPlanVerifier(mlir::OpPassManager &passes);

} // namespace castnn
