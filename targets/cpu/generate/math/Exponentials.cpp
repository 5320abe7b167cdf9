// The exponential, and the functions that saturate or grow as it does.
#include "targets/cpu/generate/math/Functions.h"

#include "targets/cpu/generate/math/Approximations.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace castnn::vector_math {
namespace {

/// x = n ln 2 + r.
struct Reduced {
  /// 2^n, times 2 to the power of what the shifter has above `exponentShifter`. That is zero where
  /// the whole biased exponent is.
  Val scale;
  Val r;
};

} // namespace

static Reduced reduce(Val x, Val shifter) {
  Val shifted = fma(x, x.like(std::numbers::log2e), shifter);
  Val n = shifted - shifter;
  Val r = fma(n, x.like(-ln2Low(x)), fma(n, x.like(-ln2High(x)), x));
  return {powerOfTwo(shifted), r};
}

/// e^r - 1, for a float64 that is reduced.
static Val growthOf(Val r) {
  Val rest = polynomial(r, {0.5000000000000006, 0.16666666666666682, 0.04166666666657305,
                            0.008333333333316623, 0.001388888893256846, 0.0001984126989856764,
                            2.4801504230415094e-05, 2.7557232031188486e-06, 2.762640613401221e-07,
                            2.511315292925138e-08});
  return fma(r * r, rest, r);
}

static Val shiftedExp(Val x, Val shifter) {
  auto [scale, r] = reduce(x, shifter);
  if (isDouble(x))
    return scale * (growthOf(r) + 1);
  return scale *
         polynomial(r, {1, 0.999999707, 0.499991493, 0.166676365, 0.0418979663, 0.0082903084});
}

/// 2^n itself may be too large or too small where the result is not, so it is applied in two parts.
Val exponential(Val argument) {
  constexpr double shift = 64;
  Val x = isDouble(argument) ? clamp(argument, -750, 710) : clamp(argument, -132.3, 89);
  double shifter = exponentShifter(x);
  if (isDouble(x)) {
    // Choosing among 64-bit lanes takes longer than this.
    Val lowered = flipSign(x.like(shift), signBitOf(x));
    return shiftedExp(x, shifter - lowered) * powerOfTwo(lowered + shifter);
  }
  Val isLow = x < 0;
  Val rest = select(isLow, x.like(std::exp2(-shift)), x.like(std::exp2(shift)));
  return shiftedExp(x, select(isLow, x.like(shifter + shift), x.like(shifter - shift))) * rest;
}

/// Nothing overflows below 20 either.
Val exponentialOfNonPositive(Val x, Denormals denormals) {
  if (denormals == Denormals::Flushed)
    return shiftedExp(max(x, isDouble(x) ? -709 : -88), x.like(exponentShifter(x)));
  constexpr double shift = 64;
  return shiftedExp(max(x, isDouble(x) ? -750 : -132.3), x.like(exponentShifter(x) + shift)) *
         std::exp2(-shift);
}

/// Half of e^`size` + `sign` e^-`size`. A quarter of the first is finite wherever the result is.
static Val meanOfExponentials(Val size, double sign) {
  Val quarter =
      shiftedExp(min(size, isDouble(size) ? 711.1 : 90), size.like(exponentShifter(size) - 2));
  return fma(quarter, size.like(2), sign / 8 / quarter);
}

Val hyperbolicSine(Val x) {
  Val size = abs(x);
  Val small = oddPolynomial(size, {0.1666671569, 0.008330295022, 0.0002037135774},
                            {0.16666666666666669, 0.008333333333333148, 0.00019841269841432198,
                             2.755731915699049e-06, 2.5052123147535333e-08, 1.6057259041378059e-10,
                             7.758768294972486e-13});
  Val large = meanOfExponentials(size, -1);
  return flipSign(select(size < 1, small, large), signBitOf(x));
}

Val hyperbolicCosine(Val x) { return max(meanOfExponentials(abs(x), 1), 1); }

/// With e^-x = 2^n 2^r and 2^r close to (p + q) / (p - q), one division serves both quotients.
Val logistic(Val argument) {
  // At the lower bound 2^n is infinite, so that the result is 0 from there on.
  Val x = clamp(argument, -88.7, 20);
  Val shifted = fma(x, x.like(-std::numbers::log2e), x.like(exponentShifter(x)));
  Val r = fma(x, x.like(-std::numbers::log2e), exponentShifter(x) - shifted);
  // Both are scaled to below 1, so that the denominator is finite wherever 2^n is.
  constexpr double slope = 8.67783884;
  Val q = r * (1 / slope);
  Val p = fma(q, q, x.like(25.0391067 / (slope * slope)));
  Val below = p - q;
  return below / fma(powerOfTwo(shifted), p + q, below);
}

/// As in GELU's approximation. The sigmoid is shorter than tanh, and nothing cancels in its tail.
Val tanhPlusOne(Val x) {
  Val half = logistic(x + x);
  return half + half;
}

/// With g = (1 + e^x)^2 - 1 it is g / (g + 2), in which nothing cancels.
Val tanhOfSoftplus(Val x, Denormals denormals) {
  Val e = exponentialOfNonPositive(min(x, 20), denormals);
  Val growth = fma(e, e, e + e);
  return growth / (growth + 2);
}

/// x p(x^2) / q(x^2), for a function that has reached 1 at `limit`.
static Val oddRational(Val argument, double limit, ArrayRef<double> p, ArrayRef<double> q) {
  Val x = clamp(argument, -limit, limit);
  Val square = x * x;
  Val numerator = x * polynomial(square, p);
  return clamp(numerator / polynomial(square, q), -1, 1);
}

Val hyperbolicTangent(Val x) {
  if (!isDouble(x))
    return oddRational(x, 9.5, {1, 0.133839799, 0.00349899564, 2.06612554e-05, 1.3419812e-08},
                       {1, 0.467173014, 0.0258902047, 0.000329103766, 7.8047253e-07});
  auto [scale, r] = reduce(min(abs(x), 20) * 2, x.like(exponentShifter(x)));
  Val less = scale - 1;
  Val growth = fma(scale, growthOf(r), less);
  Val size = growth / (growth + 2);
  return flipSign(size, signBitOf(x));
}

/// The `x` and the `c` of `x * c` or `x / (1 / c)` for a constant near 1; else `value` and 1.
static std::pair<Value, double> withoutScale(Value value) {
  Operation *op = value.getDefiningOp();
  APFloat constant(0.0F);
  if (!isa_and_nonnull<arith::MulFOp, arith::DivFOp>(op) ||
      !matchPattern(op->getOperand(1), m_ConstantFloat(&constant)))
    return {value, 1};
  double scale = std::pow(constant.convertToDouble(), isa<arith::MulFOp>(op) ? 1 : -1);
  return scale >= 0.5 && scale <= 2 ? std::pair(op->getOperand(0), scale) : std::pair(value, 1.0);
}

/// From 1 on, what is left to 1 is e^(-x^2) times a function that varies slowly.
static Val errorFunctionOfDoubles(Val x) {
  Val size = min(abs(x), 6);
  Val square = size * size;
  Val small =
      size *
      polynomial(square, {1.1283791670955126, -0.3761263890318355, 0.11283791670945245,
                          -0.026866170643275, 0.005223977607414024, -0.0008548325989267471,
                          0.00012055295308296263, -1.4924744440232156e-05, 1.6447515051407412e-06,
                          -1.6209156679782008e-07, 1.3722896566719372e-08, -7.801046064339628e-10});
  Val below = size - 2;
  Val factor = polynomial(below / (size + 2),
                          {0.25539567631050575, -0.4271858474139569, 0.24165819424247031,
                           -0.07897858101639353, 0.0037328923985614783, 0.0069974617845304145,
                           -0.000847142598349307, -0.0009819764981862456, 4.3536180652875754e-05,
                           0.00017428874875890395, 2.7624092371368894e-05, -2.661000204402033e-05,
                           -1.2643090553595981e-05});
  Val large = 1 - factor * shiftedExp(-square, x.like(exponentShifter(x)));
  Val result = select(size < 1, small, large);
  return flipSign(result, signBitOf(x));
}

/// GELU first divides by the root of 2, which here goes into the coefficients.
Val errorFunction(Val argument) {
  if (isDouble(argument))
    return errorFunctionOfDoubles(argument);
  std::array p = {1.12837915,    0.190783681,    0.0527902641,
                  0.00377960219, 0.000284808332, 2.04197045e-06};
  std::array q = {1.0, 0.502410355, 0.114257458, 0.0149974234, 0.0011652108, 3.80040573e-05};
  auto [x, scale] = withoutScale(argument.get());
  for (size_t degree = 0; degree < p.size(); ++degree) {
    p[degree] *= std::pow(scale, 2 * degree + 1);
    q[degree] *= std::pow(scale, 2 * degree);
  }
  return oddRational(argument.builder().wrap(x), 4.1 / scale, p, q);
}

} // namespace castnn::vector_math
