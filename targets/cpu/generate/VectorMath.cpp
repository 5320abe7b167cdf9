#include "targets/cpu/generate/VectorMath.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/rewrite/Sigmoid.h"
#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cfloat>
#include <cmath>
#include <map>
#include <numbers>

using namespace mlir;

// The coefficients of exp, sigmoid, tanh and erf minimise the largest relative error over their
// ranges, which comes to 9e-8, 4e-7, 2e-8 and 2e-8 before rounding.

namespace castnn {

constexpr int mantissaBits = 23;

/// `coefficients` start with the constant.
static Val polynomial(Val x, ArrayRef<double> coefficients) {
  Val sum = x.like(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, x.like(coefficient));
  return sum;
}

static Val clamp(Val x, double low, double high) { return min(max(x, low), high); }

/// The float whose biased exponent is in the low bits of `shifted`.
static Val powerOfTwo(Val shifted) {
  Val bits = bitcast(shifted, shifted.builder().ir().getI32Type());
  return bitcast(bits << mantissaBits, shifted.elementType());
}

/// Adding this rounds to an integer, and leaves the biased exponent of that power of two in the low
/// bits.
constexpr double exponentShifter = 0x1.8p23 + 127;
/// Cody-Waite reduction: the high part of ln 2 has so few bits that its product with an exponent is
/// exact.
constexpr double ln2High = 0x1.63p-1;
constexpr double ln2Low = std::numbers::ln2 - ln2High;

/// With x = n ln 2 + r, gives 2^n e^r, times 2 to the power of what `shifter` has above
/// `exponentShifter`. That is zero where the whole exponent is -127.
static Val shiftedExp(Val x, Val shifter) {
  Val shifted = fma(x, x.like(std::numbers::log2e), shifter);
  Val n = shifted - shifter;
  Val r = fma(n, x.like(-ln2Low), fma(n, x.like(-ln2High), x));
  return powerOfTwo(shifted) *
         polynomial(r, {1, 0.999999707, 0.499991493, 0.166676365, 0.0418979663, 0.0082903084});
}

/// 2^n itself may be too large or too small where the result is not, so it is applied in two parts.
static Val vectorExp(Val argument) {
  constexpr double shift = 64;
  Val x = clamp(argument, -132.3, 89);
  Val isLow = x < 0;
  Val shifter = select(isLow, x.like(exponentShifter + shift), x.like(exponentShifter - shift));
  Val rest = select(isLow, x.like(std::exp2(-shift)), x.like(std::exp2(shift)));
  return shiftedExp(x, shifter) * rest;
}

/// Gives no denormal but the largest.
static Val vectorExpOfNonPositive(Val x) {
  return shiftedExp(max(x, -88), x.like(exponentShifter));
}

static Val vectorExpDownToDenormals(Val x) {
  return shiftedExp(max(x, -132.3), x.like(exponentShifter + 64)) * 0x1p-64;
}

Val expOfNonPositive(Val x) {
  Val power = exp(x);
  if (auto op = power.get().getDefiningOp<math::ExpOp>())
    op->setAttr(kernel::nonPositiveAttrName, x.builder().ir().getUnitAttr());
  return power;
}

/// With e^-x = 2^n 2^r and 2^r close to (p + q) / (p - q), one division serves both quotients.
static Val vectorSigmoid(Val argument) {
  // At the lower bound 2^n is infinite, so that the result is 0 from there on.
  Val x = clamp(argument, -88.7, 20);
  Val shifted = fma(x, x.like(-std::numbers::log2e), x.like(exponentShifter));
  Val r = fma(x, x.like(-std::numbers::log2e), exponentShifter - shifted);
  // Both are scaled to below 1, so that the denominator is finite wherever 2^n is.
  constexpr double slope = 8.67783884;
  Val q = r * (1 / slope);
  Val p = fma(q, q, x.like(25.0391067 / (slope * slope)));
  Val below = p - q;
  return below / fma(powerOfTwo(shifted), p + q, below);
}

/// The logarithm of `x` times 2^`exponent`, for an `x` that is no denormal. With x = 2^n m and m
/// near 1, log m is 2 atanh(s) for s = (m - 1) / (m + 1), whose series is short.
static Val scaledLog(Val x, Val exponent) {
  constexpr int64_t bitsOfRootHalf = 0x3f3504f3;
  Val bits = bitcast(x, x.builder().ir().getI32Type());
  Val whole = (bits - bitsOfRootHalf) >> mantissaBits;
  Val m = bitcast(bits - (whole << mantissaBits), x.elementType());
  Val n = convert(whole, x.elementType());
  n = exponent ? n + exponent : n;
  // The first term, 2s, is f - sf. So the rounding of s touches only a correction to the exact f.
  Val f = m - 1;
  Val s = f / (m + 1);
  Val square = s * s;
  Val correction = fma(square, polynomial(square, {2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9}), -f);
  Val finite = fma(n, x.like(ln2High), f + fma(s, correction, n * ln2Low));
  Val notPositive = select(x == 0, x.like(-HUGE_VAL), x.like(std::nan("")));
  return select(x > 0, select(x < HUGE_VAL, finite, x), notPositive);
}

static Val vectorLog(Val x) { return scaledLog(x, {}); }

static Val vectorLogOfDenormals(Val x) {
  Val isDenormal = x < double{FLT_MIN};
  Val normal = select(isDenormal, x * std::exp2(mantissaBits), x);
  return scaledLog(normal, select(isDenormal, x.like(-mantissaBits), x.like(0)));
}

/// x p(x^2) / q(x^2), for a function that has reached 1 at `limit`.
static Val oddRational(Val argument, double limit, ArrayRef<double> p, ArrayRef<double> q) {
  Val x = clamp(argument, -limit, limit);
  Val square = x * x;
  Val numerator = x * polynomial(square, p);
  return clamp(numerator / polynomial(square, q), -1, 1);
}

static Val vectorTanh(Val x) {
  return oddRational(x, 9.5, {1, 0.133839799, 0.00349899564, 2.06612554e-05, 1.3419812e-08},
                     {1, 0.467173014, 0.0258902047, 0.000329103766, 7.8047253e-07});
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

/// GELU first divides by the root of 2, which here goes into the coefficients.
static Val vectorErf(Val argument) {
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

/// As in GELU's approximation. The sigmoid is shorter than tanh, and nothing cancels in its tail.
static Val vectorTanhPlusOne(Val x) {
  Val half = vectorSigmoid(x + x);
  return half + half;
}

/// Orders `ops`, which write nothing, by their distance from the start of their chains. Independent
/// chains then take turns, and a core overlaps them without looking far ahead.
static void interleave(ArrayRef<Operation *> ops) {
  DenseMap<Operation *, int64_t> levels;
  std::map<int64_t, SmallVector<Operation *>> byLevel;
  for (Operation *op : ops) {
    int64_t level = 0;
    for (Value operand : op->getOperands())
      level = std::max(level, levels.lookup(operand.getDefiningOp()));
    bool isStep = isa<VectorType>(op->getResult(0).getType()) && op->getNumOperands() > 0;
    levels[op] = level + (isStep ? 1 : 0);
    byLevel[levels[op]].push_back(op);
  }
  Operation *end = ops.back()->getNextNode();
  for (const auto &[level, peers] : byLevel)
    for (Operation *op : peers)
      op->moveBefore(end);
}

/// Interleaves each run of ops between writes that holds several of `expanded`.
static void interleaveRuns(Block &block, const DenseSet<Operation *> &expanded) {
  SmallVector<Operation *> run;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (op.getNumResults() == 1 && op.getNumRegions() == 0) {
      run.push_back(&op);
      continue;
    }
    if (llvm::count_if(run, [&](Operation *member) { return expanded.contains(member); }) > 1)
      interleave(run);
    run.clear();
  }
}

/// The x of `tanh(x) + 1`, if `sum` is that and nothing else needs the tanh.
static Value tanhPlusOneArgument(arith::AddFOp sum) {
  auto tanh = sum.getLhs().getDefiningOp<math::TanhOp>();
  return tanh && tanh->hasOneUse() && matchPattern(sum.getRhs(), m_OneFloat()) ? tanh.getOperand()
                                                                               : nullptr;
}

static bool holdsFloats(Value value) {
  return isa<VectorType>(value.getType()) && getElementTypeOrSelf(value).isF32();
}

void fuseRounding(Operation *kernel) {
  kernel->walk([](arith::FPToSIOp conversion) {
    auto rounding = conversion.getIn().getDefiningOp<math::RoundEvenOp>();
    if (!rounding || !holdsFloats(rounding) || !getElementTypeOrSelf(conversion).isInteger(32))
      return;
    OpBuilder ir(conversion);
    Value rounded = kernel::RoundOp::create(ir, conversion.getLoc(), conversion.getType(),
                                            rounding.getOperand());
    conversion.replaceAllUsesWith(rounded);
    conversion.erase();
  });
}

void expandVectorMath(Operation *kernel) {
  DenseSet<Operation *> expanded;
  auto replace = [&](Operation *op, Val (*expand)(Val), Value argument) {
    if (!argument || !holdsFloats(argument))
      return;
    Builder b(OpBuilder(op), op->getLoc());
    Value result = expand(b.wrap(argument)).get();
    expanded.insert(result.getDefiningOp());
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  };
  kernel->walk([&](arith::DivFOp op) { replace(op, vectorSigmoid, sigmoidArgument(op)); });
  kernel->walk([&](arith::AddFOp op) { replace(op, vectorTanhPlusOne, tanhPlusOneArgument(op)); });
  eraseDeadOps(kernel->getRegion(0).front());
  bool flushes = !graph::keepsDenormals(kernel);
  kernel->walk([&](Operation *op) {
    auto *expand =
        llvm::TypeSwitch<Operation *, Val (*)(Val)>(op)
            .Case([&](math::ExpOp) {
              if (!op->hasAttr(kernel::nonPositiveAttrName))
                return vectorExp;
              return flushes ? vectorExpOfNonPositive : vectorExpDownToDenormals;
            })
            .Case([&](math::LogOp) { return flushes ? vectorLog : vectorLogOfDenormals; })
            .Case([](math::TanhOp) { return vectorTanh; })
            .Case([](math::ErfOp) { return vectorErf; })
            .Default(nullptr);
    if (expand)
      replace(op, expand, op->getOperand(0));
  });
  eraseDeadOps(kernel->getRegion(0).front());
  kernel->walk([&](Block *block) { interleaveRuns(*block, expanded); });
}

} // namespace castnn
