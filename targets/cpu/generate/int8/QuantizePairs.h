// AVX2 takes four instructions to clamp a vector from below and to truncate it to int8. Its
// saturating packs do as much for two vectors.
#pragma once

#include "mlir/IR/Operation.h"

namespace castnn::cpu {

/// Gives each two successive stores of vectors that are quantised alike one `vb_quantize_pair`.
void quantizeInPairs(mlir::Operation *kernel);

} // namespace castnn::cpu
