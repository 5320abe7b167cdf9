// The passes that depend on the target. Each runs on a module. With no `target`, a pass makes the
// one that its options name, or else the one that the module does.
#pragma once

#include "targets/common/Target.h"

#include "mlir/Pass/PassManager.h"

namespace castnn {

/// Makes each pass, and the pipeline `castnn-lower`, available by name.
void registerTargetPasses();

void addSelectionPass(mlir::OpPassManager &passes, const Target *target);
/// Records the target, and gives each op that has an algorithm and no schedule the default one.
void addSchedulingPass(mlir::OpPassManager &passes, const Target *target);
/// Generates the kernels, and cleans them up.
void addGenerationPasses(mlir::OpPassManager &passes, const Target *target);

} // namespace castnn
