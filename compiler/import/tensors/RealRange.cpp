#include "compiler/import/tensors/RealRange.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn::onnx {

RealRange RealRange::around(ArrayRef<double> numbers) {
  if (llvm::any_of(numbers, [](double number) { return std::isnan(number); }))
    return {};
  auto [least, greatest] = std::ranges::minmax(numbers);
  return {least, greatest};
}

/// Rounding keeps the order of numbers, so the rounded ends hold all rounded results.
static RealRange rounded(const RealRange &range, Operation *op) {
  if (op->getResult(0).getType().isF64())
    return range;
  return {static_cast<float>(range.low), static_cast<float>(range.high)};
}

RealRange RealRange::ofIntegers(Operation *op, const ConstantIntRanges &integers) {
  bool isSigned = isa<arith::SIToFPOp>(op);
  return rounded({(isSigned ? integers.smin() : integers.umin()).roundToDouble(isSigned),
                  (isSigned ? integers.smax() : integers.umax()).roundToDouble(isSigned)},
                 op);
}

RealRange RealRange::ofResult(Operation *op, Lookup rangeOf) {
  using namespace arith;
  auto operand = [&](unsigned number) { return rangeOf(op->getOperand(number)); };
  auto atEnds = [&](auto function) {
    RealRange x = operand(0);
    return around({function(x.low), function(x.high)});
  };
  auto atCorners = [&](auto function) {
    // The limit of a clip comes second, and must not be met first at the end of a long search.
    RealRange y = operand(1);
    RealRange x = operand(0);
    return around({function(x.low, y.low), function(x.low, y.high), function(x.high, y.low),
                   function(x.high, y.high)});
  };
  RealRange exact =
      llvm::TypeSwitch<Operation *, RealRange>(op)
          .Case([](ConstantOp constant) {
            return around(cast<FloatAttr>(constant.getValue()).getValueAsDouble());
          })
          .Case([&](SelectOp) { return operand(1) | operand(2); })
          .Case<ExtFOp, TruncFOp>([&](auto) { return operand(0); })
          .Case([&](NegFOp) { return atEnds(std::negate()); })
          .Case([&](math::AbsFOp) {
            return atEnds([](double x) { return std::abs(x); }) | RealRange{0, 0};
          })
          .Case([&](math::FloorOp) { return atEnds([](double x) { return std::floor(x); }); })
          .Case([&](math::CeilOp) { return atEnds([](double x) { return std::ceil(x); }); })
          .Case(
              [&](math::RoundEvenOp) { return atEnds([](double x) { return std::nearbyint(x); }); })
          .Case([](math::ExpOp) { return RealRange{0, HUGE_VAL}; })
          .Case([](math::TanhOp) { return RealRange{-1, 1}; })
          .Case([&](AddFOp) { return atCorners(std::plus()); })
          .Case([&](SubFOp) { return atCorners(std::minus()); })
          .Case([&](MulFOp) { return atCorners(std::multiplies()); })
          .Case([&](DivFOp) {
            return operand(1).low > 0 || operand(1).high < 0 ? atCorners(std::divides())
                                                             : RealRange();
          })
          .Case([&](MaximumFOp) {
            return atCorners([](double x, double y) { return std::max(x, y); });
          })
          .Case([&](MinimumFOp) {
            return atCorners([](double x, double y) { return std::min(x, y); });
          })
          .Default(RealRange());
  return rounded(exact, op);
}

std::optional<ConstantIntRanges> RealRange::integerResult(Operation *op, Lookup rangeOf) {
  RealRange x = rangeOf(op->getOperand(0));
  if (auto comparison = dyn_cast<arith::CmpFOp>(op)) {
    using enum arith::CmpFPredicate;
    RealRange y = rangeOf(comparison.getRhs());
    arith::CmpFPredicate predicate = comparison.getPredicate();
    // NaN may make any of these false, so none is ever known to be true.
    bool neverHolds = (predicate == OLT && x.low >= y.high) ||
                      (predicate == OLE && x.low > y.high) ||
                      (predicate == OGT && x.high <= y.low) || (predicate == OGE && x.high < y.low);
    return neverHolds ? std::optional(ConstantIntRanges::constant(APInt(1, 0))) : std::nullopt;
  }
  unsigned bits = op->getResult(0).getType().getIntOrFloatBitWidth();
  double limit = std::ldexp(1, static_cast<int>(bits) - 1);
  if (x.low < -limit || x.high >= limit)
    return std::nullopt;
  auto integer = [&](double end) {
    return APInt(bits, static_cast<int64_t>(end), /*isSigned=*/true);
  };
  // A cast makes 0 of NaN.
  return ConstantIntRanges::fromSigned(integer(std::min(x.low, 0.0)),
                                       integer(std::max(x.high, 0.0)));
}

RealRange RealRange::combined(graph::Combiner combiner, SizeRange count) const {
  if (combiner != graph::Combiner::Sum)
    return combiner == graph::Combiner::Product || count.low == 0 ? RealRange() : *this;
  // Each addition may round.
  double most = static_cast<double>(count.high) * (1 + static_cast<double>(count.high) * 0x1p-23);
  return around({0, low * most, high * most});
}

} // namespace castnn::onnx
