// Rewrites functions of float32 vectors into the instructions that CPUs have.
#pragma once

#include "mlir/IR/Operation.h"

namespace castnn {

/// Makes one instruction of a rounding to the nearest even and the conversion that follows it.
void fuseRounding(mlir::Operation *kernel);

/// Replaces each exp, log, tanh and erf of a vector in `kernel`. The results are within a few units
/// in the last place, keep NaN, and reach the right limits; exp gives zero below 2^-125.
void expandVectorMath(mlir::Operation *kernel);

} // namespace castnn
