// The elementary functions of float32 and float64 vectors, in the instructions that CPUs have.
// Their polynomials minimise the largest relative error over their ranges.
#pragma once

#include "compiler/emit/Val.h"

namespace castnn::vector_math {

/// Whether a kernel takes and gives denormals, which costs some functions a few instructions.
enum class Denormals : bool { Flushed, Kept };

// Exponentials.cpp
Val exponential(Val x);
/// For an `x` with no lane above zero.
Val exponentialOfNonPositive(Val x, Denormals denormals);
Val hyperbolicSine(Val x);
Val hyperbolicCosine(Val x);
Val hyperbolicTangent(Val x);
Val errorFunction(Val x);
/// `tanh(log(1 + exp(x)))`, by which Mish multiplies.
Val tanhOfSoftplus(Val x, Denormals denormals);
/// These two are for float32 alone.
Val logistic(Val x);
Val tanhPlusOne(Val x);

// Logarithms.cpp
Val logarithm(Val x, Denormals denormals);
Val logOfOnePlus(Val x);
/// The same for an `x` between 0 and 1.
Val logOfOnePlusFraction(Val x);
Val inverseHyperbolicSine(Val x);
Val inverseHyperbolicCosine(Val x);
Val inverseHyperbolicTangent(Val x);
Val power(Val base, Val exponent);

// Trigonometry.cpp
Val sine(Val x);
Val cosine(Val x);
Val tangent(Val x);
Val arcsine(Val x);
Val arccosine(Val x);
Val arctangent(Val x);
/// C's `fmod`, which is exact.
Val truncatedRemainder(Val dividend, Val divisor);

} // namespace castnn::vector_math
