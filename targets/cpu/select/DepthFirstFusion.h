// Finds the runs of layers that a CPU computes faster in one kernel, depth first.
#pragma once

#include "targets/cpu/generate/conv/DepthFirstKernel.h"

namespace castnn::cpu {

/// Makes a scheduled `graph.depth_first` of each run that saves time. Algorithms are selected.
void fuseGroups(mlir::Operation *model, const InstructionSet &isa);

/// The role of each layer in `group`, if they make a pattern that has a kernel.
std::optional<FusedLayers> layersOf(graph::DepthFirstOp group);

/// Each layer's share of the cycles that `fuseGroups` would save now.
llvm::DenseMap<mlir::Operation *, double> savingsByFusion(mlir::Operation *model,
                                                          const InstructionSet &isa);

} // namespace castnn::cpu
