// Elementary functions of float32 vectors, from arithmetic alone.
#pragma once

#include "mlir/IR/Operation.h"

namespace castnn {

/// Replaces each exp, log, tanh and erf of a vector in `kernel`. The results are within a few units
/// in the last place, keep NaN, and reach the right limits; exp gives zero below 2^-125.
void expandVectorMath(mlir::Operation *kernel);

} // namespace castnn
