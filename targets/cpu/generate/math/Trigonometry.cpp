// The circular functions and their inverses, and the remainder.
#include "targets/cpu/generate/math/Functions.h"

#include "compiler/generate/LaneOps.h"
#include "targets/cpu/generate/math/Approximations.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using std::numbers::inv_pi;
using std::numbers::pi;

namespace castnn::vector_math {

/// Cody-Waite reduction: `size - turns * pi`, where `turns` is a multiple of a half. All parts of
/// pi but the last are so short that their products are exact, even without FMA.
static Val minusHalfTurns(Val size, Val turns) {
  constexpr std::array ofFloat = {0x1.92p1, 0x1.fb4p-11, 0x1.444p-23, 0x1.68c234p-38};
  constexpr std::array ofDouble = {0x1.921fb54p1, 0x1.10b4612p-29, -0x1.676733bp-59,
                                   0x1.701b839a25205p-91};
  for (double part : isDouble(size) ? ofDouble : ofFloat)
    size = fma(turns, size.like(-part), size);
  return size;
}

/// Beyond the arguments that the reduction suits, float32 takes the form for float64, and that the
/// C library's function `name`.
static Val withHugeArguments(Val result, Val x, Val (*function)(Val), StringRef name) {
  Type float64 = x.builder().ir().getF64Type();
  return exceptWhere(abs(x) > (isDouble(x) ? 2.6e7 : 12800), result, [&] {
    return isDouble(x) ? mathOp(name, x) : convert(function(convert(x, float64)), x.elementType());
  });
}

static Val signBitIfOdd(Val shifted) { return bitsOf(shifted) << (bitsOfLane(shifted.type()) - 1); }

/// Between minus and plus a quarter turn, where it reaches 1 exactly.
static Val reducedSine(Val r) {
  return clamp(
      oddPolynomial(r, {-0.1666665923, 0.008333057056, -0.0001980887142, 2.605e-06},
                    {-0.16666666666666666, 0.008333333333333182, -0.00019841269841204578,
                     2.7557319210331196e-06, -2.5052106797923134e-08, 1.6058935887548531e-10,
                     -7.642890741504995e-13, 2.720100234914853e-15}),
      -1, 1);
}

Val sine(Val x) {
  Val size = abs(x);
  Val shifted = fma(size, x.like(inv_pi), x.like(roundingShifter(x)));
  Val reduced = reducedSine(minusHalfTurns(size, shifted - roundingShifter(x)));
  Val isOdd = signBitIfOdd(shifted);
  return withHugeArguments(flipSign(reduced, isOdd ^ signBitOf(x)), x, sine, "sin");
}

Val cosine(Val x) {
  Val size = abs(x);
  Val shifted = fma(size, x.like(inv_pi), x.like(0.5)) + roundingShifter(x);
  Val reduced = reducedSine(minusHalfTurns(size, shifted - roundingShifter(x) - 0.5));
  return withHugeArguments(flipSign(reduced, signBitIfOdd(shifted)), x, cosine, "cos");
}

Val tangent(Val x) {
  Val size = abs(x);
  Val shifted = fma(size, x.like(2 * inv_pi), x.like(roundingShifter(x)));
  Val reduced = oddPolynomial(
      minusHalfTurns(size, (shifted - roundingShifter(x)) * 0.5),
      {0.3333314044, 0.1333921522, 0.05337682682, 0.0245539317, 0.002919578227, 0.009505119113},
      {0.33333333333332665, 0.13333333333430172, 0.0539682539193229, 0.021869489783667616,
       0.00886321671855698, 0.0035923110316745045, 0.001454625204003422, 0.0005956211011389279,
       0.0002207449455864053, 0.00013988370144967232, -3.110801749269059e-05, 9.378225388712383e-05,
       -4.720906014532967e-05, 2.1423063569807358e-05});
  Val inverse = -1 / reduced;
  Val result = select(signBitIfOdd(shifted) < 0, inverse, reduced);
  return withHugeArguments(flipSign(result, signBitOf(x)), x, tangent, "tan");
}

/// The arcsine of `size` up to a half. Beyond, it is half the arccosine.
static Val reducedArcsine(Val size) {
  Val root = sqrt(fma(size, size.like(-0.5), size.like(0.5)));
  return oddPolynomial(select(size < 0.5, size, root),
                       {0.1666675279, 0.07495285775, 0.04547155636, 0.02417481959, 0.04217291171},
                       {0.16666666666665403, 0.07500000000337244, 0.04464285682845427,
                        0.030381959126410136, 0.022371758360646317, 0.01735969966102009,
                        0.013885288112155393, 0.012168857932559866, 0.006529522020670311,
                        0.019524018173944543, -0.016217600264838872, 0.03190773288860775});
}

Val arcsine(Val x) {
  Val size = abs(x);
  Val reduced = reducedArcsine(size);
  Val large = fma(reduced, x.like(-2), x.like(pi / 2));
  Val result = select(size < 0.5, reduced, large);
  return flipSign(result, signBitOf(x));
}

Val arccosine(Val x) {
  Val size = abs(x);
  Val reduced = reducedArcsine(size);
  reduced = flipSign(reduced, signBitOf(x));
  Val large = fma(reduced, x.like(2), select(x < 0, x.like(pi), x.like(0)));
  Val small = pi / 2 - reduced;
  return select(size < 0.5, small, large);
}

Val arctangent(Val x) {
  Val size = abs(x);
  Val smaller = min(size, 1);
  Val reduced =
      oddPolynomial(smaller / max(size, 1),
                    {-0.3333315061, 0.1999373256, -0.1421075507, 0.1066486403, -0.07549822152,
                     0.04318386896, -0.01635081259, 0.00291643275},
                    {-0.33333333333333065,    0.19999999999951068,    -0.14285714282553105,
                     0.11111111006420973,     -0.09090906993009053,   0.07692279729638558,
                     -0.06666403204508052,    0.058805229281416314,   -0.05253497410617391,
                     0.04722251948948622,     -0.04218997673430919,   0.03663826154373498,
                     -0.02989812414772233,    0.021977854772755715,   -0.013894000427112634,
                     0.007191875352430013,    -0.0028825424389829113, 0.00083048434561941,
                     -0.00015197971151101967, 1.320695174440697e-05});
  Val large = pi / 2 - reduced;
  Val result = select(size > 1, large, reduced);
  return flipSign(result, signBitOf(x));
}

/// A quotient of 26 bits times half a float64 is exact. Its rounding may make it too large by 1.
Val truncatedRemainder(Val dividend, Val divisor) {
  Type float64 = dividend.builder().ir().getF64Type();
  Val a = convert(abs(dividend), float64);
  Val b = convert(abs(divisor), float64);
  Val quotient = floor(a / b);
  Val negated = -quotient;
  Val rest;
  if (isDouble(dividend)) {
    Val high = highPart(b, 26);
    Val most = fma(negated, high, a);
    rest = fma(negated, b - high, most);
    Val raised = rest + b;
    rest = select(rest < 0, raised, rest);
  } else {
    rest = convert(fma(negated, b, a), dividend.elementType());
  }
  Val isExtreme = abs(divisor) == HUGE_VAL;
  if (isDouble(dividend)) {
    isExtreme = b > 0x1p990;
    isExtreme = isExtreme | (b < 0x1p-960);
  }
  Val result = flipSign(rest, signBitOf(dividend));
  return exceptWhere(isExtreme | (quotient >= 0x1p26), result, [&] { return dividend % divisor; });
}

} // namespace castnn::vector_math
