// Starts a sum from its bias, where a finished kernel would start it from zero and add the bias.
#pragma once

#include "mlir/IR/Operation.h"

namespace castnn {

/// That spares an addition for each result, which counts where a sum has few terms. A bias is
/// what is loaded from one of the kernel's arguments that point to `weights`.
void startSumsFromBias(mlir::Operation *kernel, llvm::ArrayRef<mlir::Value> weights);

} // namespace castnn
