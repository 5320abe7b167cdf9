// Rewrites the elementary functions of vectors into the instructions that CPUs have.
#pragma once

#include "compiler/emit/Val.h"

#include "mlir/IR/Operation.h"

namespace castnn {

/// Makes one instruction of a rounding to the nearest even and the conversion that follows it.
void fuseRounding(mlir::Operation *kernel);

/// `exp(x)` of a vector with no lane above zero, as in a softmax, which takes fewer instructions.
Val expOfNonPositive(Val x);

/// Replaces each elementary function of a vector in `kernel`. The results are within a few units
/// in the last place, keep NaN, and reach the right limits. They take and give denormals if the
/// kernel keeps those.
void expandVectorMath(mlir::Operation *kernel);

} // namespace castnn
