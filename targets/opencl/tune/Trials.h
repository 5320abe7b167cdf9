// Times the variants of each layer on a device, and checks their results. Free of MLIR.
#pragma once

#include "targets/bundle/Plan.h"
#include "targets/tuning/LayerTrials.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include "llvm/ADT/APFloat.h"

namespace castnn::opencl {

/// The buffer in which the trials of a layer leave their results.
struct TrialResult {
  MemorySpace space;
  int64_t index, start;
  /// Null for integers. Those, and doubles, must be equal.
  const llvm::fltSemantics *floats;
  /// The trials multiply with fewer bits than the plain kernel does.
  bool roundsProducts;
};

/// Fills in the trials of `layers`, which `TrialTarget` made along with the plans. Calls `progress`
/// before each layer. Fails only if the device cannot be opened.
llvm::Error runTrials(llvm::ArrayRef<Plan> plans, llvm::StringRef weights,
                      const std::string &device, llvm::MutableArrayRef<LayerTrials> layers,
                      llvm::ArrayRef<TrialResult> results,
                      llvm::function_ref<void(size_t layer)> progress);

} // namespace castnn::opencl
