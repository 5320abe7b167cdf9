// Times the variants of each layer on a device, and checks their results. Free of MLIR.
#pragma once

#include "targets/bundle/Plan.h"
#include "targets/tuning/LayerTrials.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace castnn::opencl {

/// Fills in the trials of `layers`, which `TrialTarget` made along with the plans. Calls `progress`
/// before each layer. Fails only if the device cannot be opened.
llvm::Error runTrials(llvm::ArrayRef<Plan> plans, llvm::StringRef weights,
                      const std::string &device, llvm::MutableArrayRef<LayerTrials> layers,
                      llvm::function_ref<void(size_t layer)> progress);

} // namespace castnn::opencl
