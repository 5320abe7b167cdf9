// Lets a tuning record overrule the cost model of a CPU, for convolutions and matmuls.
//
// A variant is named ALGORITHM or ALGORITHM/SCHEDULE. Applying one writes the op's algorithm and
// schedule attributes, so no generator knows about tuning.
#pragma once

#include "dialects/graph/GraphOps.h"
#include "targets/cpu/schedule/ConvSelection.h"
#include "targets/tuning/TuningRecord.h"

namespace castnn::cpu {

/// Names the layer in tuning records. Empty if `op` cannot be tuned, as in a fused group.
std::string tuningKeyOf(mlir::Operation *op);

/// The name of the algorithm in a variant's name.
inline llvm::StringRef algorithmOfVariant(llvm::StringRef variant) {
  return variant.split('/').first;
}

/// The variants that apply to `op`, which is selected, and that the options allow. Algorithms come
/// in the order of their estimates, each with its usual schedule first.
std::vector<std::string> variantsOf(mlir::Operation *op, const InstructionSet &isa,
                                    const ConvPreference &preference);

/// Gives each layer of `model` the variant that `record` has for it, if that applies.
void applyTuning(mlir::Operation *model, const TuningRecord &record, const InstructionSet &isa,
                 const ConvPreference &preference);

} // namespace castnn::cpu
