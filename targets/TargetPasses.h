// The passes that depend on the target.
#pragma once

#include "targets/Target.h"

#include "mlir/Pass/PassManager.h"

namespace castnn {

/// `target` must outlive the passes.
void addSelectionPasses(mlir::OpPassManager &passes, const Target &target);
/// Generates the kernels, and cleans them up.
void addGenerationPasses(mlir::OpPassManager &passes, const Target &target);

/// Registers `castnn-select-algorithms` and `castnn-generate-kernels`, which take a target's name.
void registerTargetPasses();

} // namespace castnn
