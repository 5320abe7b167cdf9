// What the vector forms of the elementary functions are built from. Each serves float32 and
// float64.
#pragma once

#include "compiler/emit/Builder.h"

namespace castnn::vector_math {

inline bool isDouble(Val x) { return x.elementType().isF64(); }
inline int mantissaBits(Val x) { return isDouble(x) ? 52 : 23; }
inline int exponentBias(Val x) { return isDouble(x) ? 1023 : 127; }

/// Adding this to a float like `x` rounds it to an integer, and leaves that in the low bits.
inline double roundingShifter(Val x) { return isDouble(x) ? 0x1.8p52 : 0x1.8p23; }
/// The same, leaving the biased exponent of that power of two.
inline double exponentShifter(Val x) { return roundingShifter(x) + exponentBias(x); }

/// Cody-Waite reduction: the high part of ln 2 has so few bits that its product with an exponent is
/// exact.
inline double ln2High(Val x) { return isDouble(x) ? 0x1.62e42ffp-1 : 0x1.63p-1; }
inline double ln2Low(Val x) { return isDouble(x) ? -0x1.718432a1b0e26p-35 : -2.1219444005469e-4; }

Val bitsOf(Val x);
Val signBitOf(Val x);
/// `x`, negated where `signBit` is set.
Val flipSign(Val x, Val signBit);
/// `x` cut to so many significant bits.
Val highPart(Val x, int bits);
/// The float whose biased exponent is in the low bits of `shifted`.
Val powerOfTwo(Val shifted);
Val clamp(Val x, double low, double high);

/// `coefficients` start with the constant.
Val polynomial(Val x, llvm::ArrayRef<double> coefficients);
Val polynomial(Val x, llvm::ArrayRef<double> ofFloat, llvm::ArrayRef<double> ofDouble);
/// x + x^3 p(x^2).
Val oddPolynomial(Val x, llvm::ArrayRef<double> ofFloat, llvm::ArrayRef<double> ofDouble);

/// `usual`, but what `rare` gives in the lanes where `isRare`. That runs only if there is one.
Val exceptWhere(Val isRare, Val usual, llvm::function_ref<Val()> rare);

} // namespace castnn::vector_math
