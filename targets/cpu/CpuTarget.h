// The target that a CPU's description makes: selection, generation and printing.
#pragma once

#include "targets/common/Target.h"
#include "targets/cpu/isa/CpuDescription.h"

#include "llvm/Support/Error.h"

namespace castnn {

/// Fails if the tuning record that `options` name cannot be read.
llvm::Expected<std::unique_ptr<Target>> createCpuTarget(CpuDescription description,
                                                        const TargetOptions &options);

} // namespace castnn
