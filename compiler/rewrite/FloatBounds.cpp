// One forward walk over the model, with a rule for each op that can keep a value from zero.
#include "compiler/rewrite/FloatBounds.h"

#include "compiler/constants/CompressedData.h"
#include "compiler/expand/LogSoftmax.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static FloatBound exactly(double value) {
  return {value, value == 0 ? HUGE_VAL : std::abs(value), value == 0};
}

static FloatBound atLeast(double least) {
  return least > 0 ? exactly(least) : FloatBound{std::isnan(least) ? -HUGE_VAL : least};
}

static FloatBound either(const FloatBound &a, const FloatBound &b) {
  return {std::min(a.least, b.least), std::min(a.leastNonzero, b.leastNonzero),
          a.mayBeZero || b.mayBeZero};
}

/// A sum that is not zero is at least the last digit of either term that is not.
static FloatBound sumOf(const FloatBound &a, const FloatBound &b, double least) {
  constexpr double lastDigit = 0x1p-25;
  if (least > 0)
    return exactly(least);
  double term =
      std::max({a.leastMagnitude(), b.leastMagnitude(), std::min(a.leastNonzero, b.leastNonzero)});
  return {atLeast(least).least, term * lastDigit};
}

static FloatBound productOf(const FloatBound &a, const FloatBound &b, bool isSquare) {
  double least = a.least >= 0 && b.least >= 0 ? a.least * b.least : isSquare ? 0 : -HUGE_VAL;
  if (least > 0)
    return exactly(least);
  bool isKnown = a.leastNonzero > 0 && b.leastNonzero > 0;
  return {atLeast(least).least, isKnown ? a.leastNonzero * b.leastNonzero : 0};
}

/// Whether an integer is a product of sizes that are never 0, as a mean's divisor is.
static bool isPositiveCount(Value integer) {
  if (auto size = integer.getDefiningOp<SizeOp>())
    return size.getSize().min() > 0;
  Operation *op = integer.getDefiningOp();
  if (isa_and_nonnull<arith::IndexCastOp, arith::MulIOp>(op))
    return llvm::all_of(op->getOperands(), isPositiveCount);
  return getConstantIntValue(integer) > 0;
}

bool isSameScalar(Value first, Value second) {
  auto one = first.getDefiningOp<ReadOp>();
  auto other = second.getDefiningOp<ReadOp>();
  return first == second || (one && other && one.getMap() == other.getMap() &&
                             one->getOperands() == other->getOperands());
}

FloatBounds::FloatBounds(func::FuncOp model) {
  auto enter = [&](Operation *op) {
    // An epilogue's argument may depend on the region before it.
    auto producer = dyn_cast<ProducerOp>(op->getParentOp());
    Block *block = op->getBlock();
    if (producer && op == &block->front() && block->getParent() == &producer.getElementRegion() &&
        block->getNumArguments() == 1)
      bounds[block->getArgument(0)] = ofComputed(producer);
  };
  model.getBody().walk([&](Operation *op) {
    enter(op);
    if (auto group = dyn_cast<DepthFirstOp>(op)) {
      for (auto [result, inner] : llvm::zip_equal(op->getResults(), yieldedBy(group.getBody()))) {
        FloatBound bound = of(inner);
        bounds[result] = bound;
      }
    } else if (op->getNumResults() == 1 && !isa<ConstantOp, ViewOp>(op)) {
      FloatBound bound = ofResult(op);
      bounds[op->getResult(0)] = bound;
    }
  });
}

FloatBound FloatBounds::ofElements(Value tensor) {
  constexpr int64_t mostScannedElements = 1 << 18;
  Value root = rootOf(tensor);
  auto constant = root.getDefiningOp<ConstantOp>();
  if (!constant || bounds.contains(root) || elementCount(root) > mostScannedElements ||
      compressedAttrOf(root) || !isa<FloatType>(typeOf(root).getElementType()))
    return of(root);
  FloatBound bound = {HUGE_VAL, HUGE_VAL, false};
  for (double element : constantData(constant).floats())
    bound = either(bound, exactly(element));
  return bounds[root] = bound;
}

FloatBound FloatBounds::ofComputed(Operation *producer) {
  if (isa<SoftmaxOp>(producer))
    return atLeast(0);
  auto reduce = dyn_cast<ReduceOp>(producer);
  if (!reduce || limitsOf(reduce).count().min() == 0)
    return {};
  FloatBound term = of(yieldedBy(reduce.getBody())[0]);
  if (reduce.getCombiner() == Combiner::Max || reduce.getCombiner() == Combiner::Min)
    return term;
  return reduce.getCombiner() == Combiner::Sum && term.least >= 0 ? term : FloatBound();
}

FloatBound FloatBounds::ofResult(Operation *op) {
  if (auto producer = dyn_cast<ProducerOp>(op))
    return of(yieldedBy(producer.getElementRegion())[0]);
  if (!isa<FloatType>(op->getResult(0).getType()))
    return {};
  if (std::optional<double> number = constantOf(op->getResult(0)))
    return std::isnan(*number) ? FloatBound() : exactly(*number);
  if (auto read = dyn_cast<ReadOp>(op)) {
    FloatBound element = ofElements(read.getTensor());
    return read.getPadding() ? either(element, of(read.getPadding())) : element;
  }
  if (isLogOfSoftmax(op)) // No float64 but 1 itself has a logarithm nearer to 0.
    return {-HUGE_VAL, 0x1p-54};
  if (op->getNumOperands() == 0)
    return {};

  Value first = op->getOperand(0);
  Value last = op->getOperands().back();
  FloatBound a = of(first);
  FloatBound b = of(last);
  constexpr double leastHalf = 0x1p-24;
  return llvm::TypeSwitch<Operation *, FloatBound>(op)
      .Case([&](arith::AddFOp) { return sumOf(a, b, a.least + b.least); })
      .Case([&](arith::SubFOp) { return sumOf(a, b, -HUGE_VAL); })
      .Case([&](arith::MulFOp) { return productOf(a, b, isSameScalar(first, last)); })
      .Case([&](arith::DivFOp) {
        if (std::optional<double> divisor = constantOf(last); divisor > 0)
          return productOf(a, exactly(1 / *divisor), false);
        return a.least >= 0 && b.least >= 0 ? atLeast(0) : FloatBound();
      })
      .Case([&](math::PowFOp) {
        return b.least == 2 && constantOf(last) ? atLeast(0) : FloatBound();
      })
      .Case([&](math::SqrtOp) { return atLeast(std::sqrt(std::max(a.least, 0.0))); })
      .Case([&](math::ExpOp) { return atLeast(0); })
      .Case(
          [&](math::AbsFOp) { return FloatBound{a.leastMagnitude(), a.leastNonzero, a.mayBeZero}; })
      .Case<arith::MaximumFOp, arith::MaxNumFOp>([&](auto) {
        double least = std::max(a.least, b.least);
        return least > 0 ? exactly(least) : FloatBound{least, either(a, b).leastNonzero};
      })
      .Case<arith::MinimumFOp, arith::MinNumFOp>([&](auto) { return either(a, b); })
      .Case([&](arith::SelectOp select) { return either(of(select.getTrueValue()), b); })
      .Case([&](arith::UIToFPOp) { return FloatBound{0, 1}; })
      .Case([&](arith::SIToFPOp) {
        return isPositiveCount(first) ? exactly(1) : FloatBound{-HUGE_VAL, 1};
      })
      .Case<math::FloorOp, math::CeilOp, math::RoundEvenOp>(
          [](auto) { return FloatBound{-HUGE_VAL, 1}; })
      .Case([&](arith::ExtFOp) {
        a.leastNonzero = std::max(a.leastNonzero, first.getType().isF16() ? leastHalf : 0);
        return a;
      })
      .Default(FloatBound());
}

} // namespace castnn
