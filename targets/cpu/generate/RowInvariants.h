// Loop-invariant code motion for the scalars of a row, such as a gather's index and its check. A
// C++ compiler cannot do that, since it does not know that the stores leave them alone.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::cpu {

/// Calls `emitLoops`, which computes a row of `result` that is not empty, and moves the scalar code
/// that is the same on every trip ahead of each loop.
void hoistRowInvariants(KernelBuilder &k, mlir::Value result, llvm::function_ref<void()> emitLoops);

} // namespace castnn::cpu
