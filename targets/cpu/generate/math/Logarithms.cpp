// The logarithm, and the functions that are made of it. With x = 2^n m and m near 1, log m is
// 2 atanh(s) for s = (m - 1) / (m + 1), whose series is short.
#include "targets/cpu/generate/math/Functions.h"

#include "targets/cpu/generate/math/Approximations.h"

#include "mlir/IR/Matchers.h"

#include <cfloat>
#include <cmath>
#include <numbers>

using namespace mlir;

namespace castnn::vector_math {
namespace {

struct Decomposed {
  Val m;
  Val n;
  /// `n` as an integer, in the place of an exponent.
  Val exponentBits;
};

} // namespace

/// For a positive `x` that is no denormal. Adds `offset` to `n`, if that is given.
static Decomposed decompose(Val x, Val offset) {
  Val bits = bitsOf(x);
  Val above = bits - bitsOf(x.like(1 / std::numbers::sqrt2));
  Val exponentBits = above & -(int64_t{1} << mantissaBits(x));
  Val n;
  if (isDouble(x)) {
    // Not every target converts an int64, or shifts one with its sign.
    Val biased = (above + bitsOf(x.like(1))).asUnsigned() >> mantissaBits(x);
    n = bitcast(biased | bitsOf(x.like(roundingShifter(x))), x.elementType()) - exponentShifter(x);
  } else {
    n = convert(above >> mantissaBits(x), x.elementType());
  }
  return {bitcast(bits - exponentBits, x.elementType()), offset ? n + offset : n, exponentBits};
}

static Decomposed decompose(Val x, Denormals denormals) {
  if (denormals == Denormals::Flushed)
    return decompose(x, Val());
  Val isDenormal = x < (isDouble(x) ? DBL_MIN : double{FLT_MIN});
  Val normal = select(isDenormal, x * std::exp2(mantissaBits(x)), x);
  return decompose(normal, select(isDenormal, x.like(-mantissaBits(x)), x.like(0)));
}

/// (2 atanh(s) - 2s) / s^3, given s^2.
static Val atanhSeries(Val square) {
  return polynomial(square, {2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9},
                    {2 * 0.33333333333333676, 2 * 0.1999999999970443, 2 * 0.14285714371837865,
                     2 * 0.11111099218068775, 2 * 0.09091785898648774, 2 * 0.07656924729550996,
                     2 * 0.07399032711982924});
}

/// The logarithm of 2^n (1 + f).
static Val logOfParts(Val f, Val n) {
  // The first term, 2s, is f - sf. So the rounding of s touches only a correction to the exact f.
  Val s = f / (f + 2);
  Val square = s * s;
  Val negated = -f;
  Val correction = fma(square, atanhSeries(square), negated);
  return fma(n, f.like(ln2High(f)), f + fma(s, correction, n * ln2Low(f)));
}

/// `finite`, unless `x` has no finite logarithm.
static Val withLimits(Val finite, Val x) {
  Val notPositive = select(x == 0, x.like(-HUGE_VAL), x.like(std::nan("")));
  Val positive = select(x < HUGE_VAL, finite, x);
  return select(x > 0, positive, notPositive);
}

Val logarithm(Val x, Denormals denormals) {
  Decomposed parts = decompose(x, denormals);
  return withLimits(logOfParts(parts.m - 1, parts.n), x);
}

/// Of 2^`offset` (1 + x). What the sum loses is put back once it is decomposed.
static Val logOfOnePlus(Val x, Val offset) {
  Val sum = x + 1;
  Decomposed parts = decompose(sum, offset);
  // 2^-n itself may be too small to have an exponent.
  Val twiceScale = bitcast(bitsOf(x.like(2)) - parts.exponentBits, x.elementType());
  Val halfLost = (x - (sum - 1)) * 0.5;
  return withLimits(logOfParts(fma(halfLost, twiceScale, parts.m - 1), parts.n), sum);
}

Val logOfOnePlus(Val x) { return logOfOnePlus(x, Val()); }

Val logOfOnePlusFraction(Val x) {
  if (isDouble(x))
    return logOfOnePlus(x);
  return x *
         polynomial(x, {1, -0.4999993197, 0.3333049219, -0.2495840631, 0.1969450662, -0.1535287024,
                        0.1067632747, -0.05762303446, 0.02018266424, -0.003313630482});
}

/// `log(1 + excess)`, where `excess` nears `2x` as `x` grows, and so may have overflowed.
static Val logNearingTwice(Val x, Val excess) {
  Val isHuge = x > 0x1p60;
  Val offset = select(isHuge, x.like(1), x.like(0));
  return logOfOnePlus(select(isHuge, x, excess), offset);
}

Val inverseHyperbolicSine(Val x) {
  Val size = abs(x);
  Val square = size * size;
  Val result = logNearingTwice(size, size + square / (sqrt(square + 1) + 1));
  return flipSign(result, signBitOf(x));
}

Val inverseHyperbolicCosine(Val x) {
  Val t = max(x, 0) - 1;
  return logNearingTwice(x, t + sqrt(fma(t, t, t + t)));
}

Val inverseHyperbolicTangent(Val x) {
  Val size = abs(x);
  Val ratio = size / (1 - size);
  Val result = logOfOnePlus(ratio + ratio) * 0.5;
  return flipSign(result, signBitOf(x));
}

/// The exponent multiplies the logarithm's error, so that is taken in float64.
static Val powerOfFloats(Val size, Val exponent) {
  auto widened = [](Val x) { return convert(x, x.builder().ir().getF64Type()); };
  constexpr double twice = 2 * std::numbers::log2e;
  Decomposed parts = decompose(size, Denormals::Kept);
  Val f = widened(parts.m - 1);
  Val s = f / (f + 2);
  Val series = polynomial(s * s, {twice, twice * 0.3333333282, twice * 0.2000016836,
                                  twice * 0.1426859914, twice * 0.1179218023});
  Val binaryLog = fma(s, series, widened(withLimits(parts.n, size)));
  Val t = binaryLog * widened(exponent);
  Val whole = roundEven(t);
  Val fraction = convert(t - whole, size.elementType());
  // Beyond these bounds the result is 0 or infinite, whatever the fraction holds.
  Val n = clamp(convert(whole, size.elementType()), -160, 160);
  Val mantissa = polynomial(select(abs(n) < 160, fraction, n.like(0)),
                            {1, 0.6931472058, 0.240226467, 0.05550328816, 0.009618505863,
                             0.001339990878, 0.0001534188915});
  Val half = fma(n, n.like(0.5), n.like(exponentShifter(n)));
  Val other = (n - (half - exponentShifter(n))) + exponentShifter(n);
  Val result = mantissa * powerOfTwo(half);
  result = result * powerOfTwo(other);
  return select(n == n, result, n);
}

/// Here the logarithm is a sum of two parts. The high parts are short, so that their products are
/// exact even without FMA.
static Val powerOfDoubles(Val size, Val exponent) {
  auto [m, n, exponentBits] = decompose(size, Denormals::Kept);
  Val f = m - 1;
  Val divisor = m + 1;
  Val inverse = 1 / divisor;
  Val s = f * inverse;
  Val sHigh = highPart(s, 21);
  Val divisorHigh = highPart(divisor, 21);
  Val divisorLow = m - (divisorHigh - 1);
  Val negated = -sHigh;
  Val sLow = fma(negated, divisorLow, fma(negated, divisorHigh, f)) * inverse;
  Val square = s * s;
  Val small = fma(sLow, s.like(2), n * ln2Low(s));
  Val cube = s * square;
  Val rest = fma(cube, atanhSeries(square), small);
  Val whole = n * ln2High(s);
  Val first = sHigh + sHigh;
  Val rounded = whole + first + rest;
  Val high = highPart(rounded, 26);
  Val low = whole - high + first + rest;

  Val exponentHigh = highPart(exponent, 26);
  Val exact = exponentHigh * high;
  Val correction = fma(exponent - exponentHigh, high, exponent * low);
  Val t = exact + correction;
  Val lost = exact - t + correction;
  Val estimate = exponent * withLimits(rounded, size);
  Val isInRange = abs(estimate) < 1000;
  Val factor = select(isInRange, lost, lost.like(0)) + 1;
  return exponential(select(isInRange, t, estimate)) * factor;
}

static Val powerBySquaring(Val base, int exponent) {
  if (exponent == 1)
    return base;
  Val root = powerBySquaring(base, exponent / 2);
  return exponent % 2 ? root * root * base : root * root;
}

Val power(Val base, Val exponent) {
  if (APFloat known(0.0); matchPattern(exponent.get(), m_ConstantFloat(&known))) {
    // Each product rounds, and more of them would round too much.
    constexpr double mostFactors = 8;
    double number = known.convertToDouble();
    if (known.isInteger() && number >= 1 && number <= mostFactors)
      return powerBySquaring(base, static_cast<int>(number));
    // Tests of a scalar fold away.
    exponent = base.builder().floating(number, base.elementType());
  }

  Val size = abs(base);
  Val result =
      (isDouble(base) ? powerOfDoubles : powerOfFloats)(size, broadcast(exponent, base.lanes()));
  // The special cases are those of C.
  Val isWhole = floor(exponent) == exponent;
  Val half = exponent * 0.5;
  Val isOdd = isWhole & (floor(half) != half);
  Val flipped = flipSign(result, signBitOf(base));
  result = select(isOdd, flipped, result);
  Val isNegative = base < 0;
  isNegative = isNegative & (size < HUGE_VAL);
  result = select(isNegative & ~isWhole, base.like(std::nan("")), result);
  Val isOne = base == 1;
  isOne = isOne | (exponent == 0);
  Val isInfinite = abs(exponent) == HUGE_VAL;
  return select(isOne | (isInfinite & (size == 1)), base.like(1), result);
}

} // namespace castnn::vector_math
