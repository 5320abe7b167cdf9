// Interprets scalar regions on `SizeExpr`s. Floats are followed as long as they are exact.
#include "compiler/import/tensors/SymbolicValues.h"

#include "compiler/emit/Views.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <map>
#include <numeric>

using namespace mlir;
using namespace castnn::graph;

namespace castnn::onnx {
namespace {

/// `numerator / denominator * factor`. An integer has only a numerator.
struct Fraction {
  bool isExact() const { return !isRounded && factor == 1; }
  bool isInteger() const { return denominator == 1 && factor == 1; }
  std::pair<double, double> range() const {
    SizeRange whole = numerator.range();
    double scale = factor / static_cast<double>(denominator);
    return std::minmax(static_cast<double>(whole.low) * scale,
                       static_cast<double>(whole.high) * scale);
  }

  SizeExpr numerator;
  int64_t denominator = 1;
  /// A constant of many bits, such as 0.6 or a limit of a cast.
  double factor = 1;
  /// The float is only near the fraction, though on the same side of every integer.
  bool isRounded = false;
};

using Result = std::optional<Fraction>;

Fraction ofFloat(double number) {
  constexpr int64_t mostDenominator = 1024;
  for (int64_t denominator = 1; denominator <= mostDenominator; denominator *= 2)
    if (double whole = number * static_cast<double>(denominator);
        whole == std::floor(whole) && std::abs(whole) < 0x1p24)
      return {static_cast<int64_t>(whole), denominator};
  return {1, 1, number};
}

Result roundDown(const Fraction &x, Type type) {
  if (x.factor == 1)
    return Fraction{x.numerator / x.denominator};
  if (x.denominator != 1 || x.factor <= 0 || !std::isfinite(x.factor) || !type.isF32())
    return std::nullopt;
  return Fraction{scaled(x.numerator, static_cast<float>(x.factor))};
}

Result negated(Result x) {
  if (x)
    x->numerator = x->numerator * -1;
  return x;
}

Result floatArithmetic(Operation *op, const Fraction &lhs, const Fraction &rhs) {
  using namespace arith;
  if (isa<MaximumFOp, MinimumFOp>(op)) {
    if (lhs.range().second <= rhs.range().first)
      return isa<MinimumFOp>(op) ? lhs : rhs;
    if (rhs.range().second <= lhs.range().first)
      return isa<MinimumFOp>(op) ? rhs : lhs;
  }
  if (isa<MulFOp>(op))
    for (auto [size, scale] : {std::pair(&lhs, &rhs), std::pair(&rhs, &lhs)})
      if (size->isInteger() && scale->factor != 1 && scale->numerator == 1)
        return Fraction{size->numerator, 1, scale->factor};
  if (!lhs.isExact() || !rhs.isExact())
    return std::nullopt;
  int64_t denominator = lhs.denominator * rhs.denominator;
  SizeExpr left = lhs.numerator * rhs.denominator;
  SizeExpr right = rhs.numerator * lhs.denominator;
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](AddFOp) { return Fraction{left + right, denominator}; })
      .Case([&](SubFOp) { return Fraction{left - right, denominator}; })
      .Case([&](MulFOp) { return Fraction{lhs.numerator * rhs.numerator, denominator}; })
      .Case([&](MaximumFOp) { return Fraction{max(left, right), denominator}; })
      .Case([&](MinimumFOp) { return Fraction{min(left, right), denominator}; })
      .Case([&](DivFOp) -> Result {
        // Old exporters give Resize its scales as quotients of sizes.
        if (right.varies() && right.min() > 0 && isSame(left * right.max(), right * left.max())) {
          int64_t common = std::gcd(left.max(), right.max());
          std::tie(left, right) = std::pair(left.max() / common, right.max() / common);
        }
        int64_t divisor = right.asConstant().value_or(0);
        if (divisor <= 0)
          return std::nullopt;
        if (left % divisor == 0)
          return Fraction{left / divisor};
        return Fraction{left, divisor, 1, !llvm::isPowerOf2_64(divisor)};
      })
      .Default(std::nullopt);
}

Result compareIntegers(arith::CmpIPredicate predicate, const SizeExpr &lhs, const SizeExpr &rhs) {
  using enum arith::CmpIPredicate;
  SizeExpr isBelow = isLess(lhs, rhs);
  SizeExpr isAbove = isLess(rhs, lhs);
  if (llvm::is_contained({ult, ule, ugt, uge}, predicate)) {
    // A negative number counts as a huge one.
    SizeExpr signsDiffer = SizeExpr(1) - isEqual(isLess(lhs, 0), isLess(rhs, 0));
    std::tie(isBelow, isAbove) =
        std::pair(select(signsDiffer, isAbove, isBelow), select(signsDiffer, isBelow, isAbove));
  }
  if (predicate == eq || predicate == ne)
    return Fraction{predicate == eq ? isEqual(lhs, rhs) : SizeExpr(1) - isEqual(lhs, rhs)};
  if (predicate == slt || predicate == ult || predicate == sgt || predicate == ugt)
    return Fraction{predicate == slt || predicate == ult ? isBelow : isAbove};
  return Fraction{SizeExpr(1) - (predicate == sle || predicate == ule ? isAbove : isBelow)};
}

Result compareFloats(arith::CmpFOp op, const Fraction &lhs, const Fraction &rhs) {
  using Float = arith::CmpFPredicate;
  using Integer = arith::CmpIPredicate;
  static const std::map<Float, Integer> predicates = {
      {Float::OEQ, Integer::eq},  {Float::UNE, Integer::ne},  {Float::OLT, Integer::slt},
      {Float::OLE, Integer::sle}, {Float::OGT, Integer::sgt}, {Float::OGE, Integer::sge}};
  auto predicate = predicates.find(op.getPredicate());
  if (predicate == predicates.end())
    return std::nullopt;
  if (op.getLhs() == op.getRhs())
    return compareIntegers(predicate->second, 0, 0);
  if (!lhs.isExact() || !rhs.isExact())
    return std::nullopt;
  return compareIntegers(predicate->second, lhs.numerator * rhs.denominator,
                         rhs.numerator * lhs.denominator);
}

Result integerArithmetic(Operation *op, const SizeExpr &lhs, const SizeExpr &rhs) {
  using namespace arith;
  // C rounds toward zero.
  auto quotient = [&]() -> std::optional<SizeExpr> {
    if (rhs.min() <= 0 && rhs.max() >= 0)
      return std::nullopt;
    SizeExpr divisor = rhs.min() > 0 ? rhs : rhs * -1;
    return (max(lhs, 0) / divisor - max(lhs * -1, 0) / divisor) * (rhs.min() > 0 ? 1 : -1);
  };
  bool isBool = op->getResult(0).getType().isInteger(1);
  if (isa<DivUIOp, RemUIOp, MinUIOp, MaxUIOp>(op) && (lhs.min() < 0 || rhs.min() < 0))
    return std::nullopt;
  auto result = llvm::TypeSwitch<Operation *, std::optional<SizeExpr>>(op)
                    .Case([&](AddIOp) { return lhs + rhs; })
                    .Case([&](SubIOp) { return lhs - rhs; })
                    .Case([&](MulIOp) { return lhs * rhs; })
                    .Case<MinSIOp, MinUIOp>([&](auto) { return min(lhs, rhs); })
                    .Case<MaxSIOp, MaxUIOp>([&](auto) { return max(lhs, rhs); })
                    .Case<DivSIOp, DivUIOp>([&](auto) { return quotient(); })
                    .Case<RemSIOp, RemUIOp>([&](auto) {
                      std::optional<SizeExpr> whole = quotient();
                      return whole ? std::optional(lhs - *whole * rhs) : std::nullopt;
                    })
                    .Default(std::nullopt);
  if (isBool && isa<AndIOp, OrIOp, XOrIOp>(op))
    result = isa<AndIOp>(op)  ? min(lhs, rhs)
             : isa<OrIOp>(op) ? max(lhs, rhs)
                              : SizeExpr(1) - isEqual(lhs, rhs);
  return result ? Result({*result}) : std::nullopt;
}

/// Whether `type` holds the value, with no wrapping and no rounding of its numerator.
bool fits(const Fraction &x, Type type) {
  SizeRange range = x.numerator.range();
  if (auto real = dyn_cast<FloatType>(type))
    return llvm::isIntN(real.getFPMantissaWidth(), std::max(range.high, -range.low)) &&
           x.denominator < (1 << 24) && (x.isExact() || type.isF32() || type.isF64());
  if (type.isInteger(1))
    return range.low >= 0 && range.high <= 1;
  unsigned bits = std::min(type.isIndex() ? 64 : type.getIntOrFloatBitWidth(), 58U);
  return llvm::isIntN(bits, range.low) && llvm::isIntN(bits, range.high);
}

class SymbolicInterpreter {
public:
  SymbolicInterpreter(BuildState &state, Data data) : state(state), data(data) {}

  Result element(Value tensor, ArrayRef<int64_t> at) {
    std::pair key(tensor.getAsOpaquePointer(), Shape(at));
    if (auto known = elements.find(key); known != elements.end())
      return known->second;
    if (!isInside(Indices(at.begin(), at.end()), shapeOf(tensor)))
      return std::nullopt;
    size_t earlierGuards = guards.size();
    ++depth;
    Result result = depth <= maxDepth && ++steps <= maxSteps ? compute(tensor, at) : std::nullopt;
    --depth;
    if (!result && data != Data::Refused && typeOf(tensor).getElementType().isInteger()) {
      guards.resize(earlierGuards);
      result = {state.symbols.unknown(tensor, at)};
    }
    if (result && data == Data::Replaced && result->isInteger()) {
      if (std::optional<SizeExpr> symbol = state.symbols.withFormula(result->numerator)) {
        guards.resize(earlierGuards);
        result = {*symbol};
      }
    }
    return elements[key] = result;
  }

  SizeExprs guards;

private:
  /// Shape arithmetic is short and small; past these it is data.
  static constexpr int64_t maxSteps = 1000;
  static constexpr int64_t maxDepth = 100;
  static constexpr int64_t maxTerms = 32;
  static constexpr int64_t maxAtoms = 200;

  /// One element of a region.
  struct Frame {
    ArrayRef<int64_t> at;
    llvm::DenseMap<Value, Result> values;
  };

  /// Slices end at numbers such as 2^63 - 1, which mean no more than that they are huge.
  static Fraction ofInteger(int64_t number) {
    constexpr int64_t huge = int64_t{1} << 52;
    return {std::clamp(number, -huge, huge)};
  }

  static Result ofAttribute(TypedAttr attribute) {
    if (auto real = dyn_cast<FloatAttr>(attribute))
      return real.getValue().isNaN() ? Result() : ofFloat(real.getValueAsDouble());
    APInt whole = cast<IntegerAttr>(attribute).getValue();
    return whole.getBitWidth() == 1 ? Fraction{whole.isOne()} : ofInteger(whole.getSExtValue());
  }

  static Shape mapped(AffineMap map, ArrayRef<int64_t> at) {
    return Shape(llvm::map_range(applyMap(map, Indices(at.begin(), at.end())),
                                 std::mem_fn(&Index::constant)));
  }

  Result compute(Value tensor, ArrayRef<int64_t> at) {
    if (auto view = tensor.getDefiningOp<ViewOp>())
      return element(view.getSource(), mapped(view.getMap(), at));
    if (state.evaluator.isConstant(tensor)) {
      std::optional<HostTensor> host = llvm::expectedToOptional(state.evaluate(tensor));
      Index position = linearize(Indices(at.begin(), at.end()), shapeOf(tensor));
      return host ? ofAttribute(host->attributeAt(position.constant())) : std::nullopt;
    }
    if (auto concat = tensor.getDefiningOp<ConcatOp>()) {
      Shape inPiece(at);
      for (Value piece : concat.getInputs()) {
        if (inPiece[concat.getAxis()] < shapeOf(piece)[concat.getAxis()])
          return element(piece, inPiece);
        inPiece[concat.getAxis()] -= shapeOf(piece)[concat.getAxis()];
      }
    }
    if (auto map = tensor.getDefiningOp<MapOp>())
      return region(map.getBody(), at);
    if (auto branch = tensor.getDefiningOp<IfOp>())
      return branchResult(branch, cast<OpResult>(tensor).getResultNumber(), at);
    auto reduce = tensor.getDefiningOp<ReduceOp>();
    Result total = reduce ? combined(reduce, at) : std::nullopt;
    return total ? region(reduce.getEpilogue(), at, total) : std::nullopt;
  }

  Result branchResult(IfOp op, unsigned number, ArrayRef<int64_t> at) {
    Result condition = element(op.getCondition(), {});
    if (!condition)
      return std::nullopt;
    // A guard in a branch counts only where that is taken, so it must not join the others.
    SymbolicInterpreter inner(*this);
    inner.guards.clear();
    Result ifTrue = inner.element(yieldedBy(op.getThenRegion())[number], at);
    Result ifFalse = inner.element(yieldedBy(op.getElseRegion())[number], at);
    steps = inner.steps;
    return inner.guards.empty() ? choose(condition->numerator, ifTrue, ifFalse) : std::nullopt;
  }

  Result combined(ReduceOp op, ArrayRef<int64_t> at) {
    if (sizesOf(op) || product(op.getExtents()) > maxTerms)
      return std::nullopt;
    Result total;
    for (int64_t number = 0; number < product(op.getExtents()); ++number) {
      Shape position(at);
      for (const Index &index : delinearize(number, op.getExtents()))
        position.push_back(index.constant());
      Result term = region(op.getBody(), position);
      bool isUnsigned =
          op.getCombiner() == Combiner::UnsignedMax || op.getCombiner() == Combiner::UnsignedMin;
      if (!term || !term->isInteger() || (isUnsigned && term->numerator.min() < 0))
        return std::nullopt;
      auto join = [&](const SizeExpr &lhs, const SizeExpr &rhs) {
        switch (op.getCombiner()) {
        case Combiner::Sum: return lhs + rhs;
        case Combiner::Product: return lhs * rhs;
        case Combiner::Max:
        case Combiner::UnsignedMax: return max(lhs, rhs);
        default: return min(lhs, rhs);
        }
      };
      total = total ? Fraction{join(total->numerator, term->numerator)} : term;
      if (!fits(*total, op.getComputedType()))
        return std::nullopt;
    }
    return total;
  }

  Result region(Region &region, ArrayRef<int64_t> at, const Result &argument = std::nullopt) {
    Frame frame;
    frame.at = at;
    if (argument)
      frame.values[region.getArgument(0)] = argument;
    return scalar(yieldedBy(region)[0], frame);
  }

  Result scalar(Value value, Frame &frame) {
    if (auto known = frame.values.find(value); known != frame.values.end())
      return known->second;
    Operation *op = value.getDefiningOp();
    Result result = op && op->getNumRegions() == 0 ? operation(op, frame) : std::nullopt;
    if (result && result->numerator.complexity() > maxAtoms)
      result.reset();
    if (result && result->isInteger() && !result->numerator.range().varies())
      result->numerator = result->numerator.min();
    bool isCopy = isa_and_nonnull<arith::ConstantOp, ReadOp, GatherOp>(op);
    // No model means `p + 4` to wrap around, and it is as often written in 32 bits as in 64.
    bool isOffset = data == Data::Unknown && isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op) &&
                    value.getType().isInteger(32);
    Type type = isOffset ? IndexType::get(value.getContext()) : value.getType();
    return frame.values[value] = result && (isCopy || fits(*result, type)) ? result : Result();
  }

  Result operation(Operation *op, Frame &frame) {
    return llvm::TypeSwitch<Operation *, Result>(op)
        .Case([](arith::ConstantOp constant) { return ofAttribute(constant.getValue()); })
        .Case([](SizeOp size) { return Fraction{size.getSize()}; })
        .Case([&](IndexOp index) { return Fraction{frame.at[index.getDim()]}; })
        .Case(
            [&](ReadOp read) { return element(read.getTensor(), mapped(read.getMap(), frame.at)); })
        .Case([&](GatherOp gather) -> Result {
          Shape at;
          for (Value index : gather.getIndices()) {
            Result known = scalar(index, frame);
            at.push_back(known ? known->numerator.asConstant().value_or(-1) : -1);
          }
          return element(gather.getTensor(), at);
        })
        .Case([&](GuardOp guard) -> Result {
          Result holds = scalar(guard.getHolds(), frame);
          if (holds && holds->numerator != 1)
            guards.push_back(holds->numerator);
          return holds ? scalar(guard.getValue(), frame) : std::nullopt;
        })
        .Case([&](arith::SelectOp choice) { return selection(choice, frame); })
        .Default([&](Operation *) -> Result {
          SmallVector<Fraction, 2> operands;
          for (Value operand : op->getOperands()) {
            Result known = scalar(operand, frame);
            if (!known)
              return std::nullopt;
            operands.push_back(*known);
          }
          if (operands.size() == 1)
            return conversion(op, operands[0]);
          return operands.size() == 2 ? binary(op, operands[0], operands[1]) : std::nullopt;
        });
  }

  Result selection(arith::SelectOp op, Frame &frame) {
    Result condition = scalar(op.getCondition(), frame);
    if (!condition)
      return std::nullopt;
    if (std::optional<int64_t> known = condition->numerator.asConstant())
      return scalar(*known ? op.getTrueValue() : op.getFalseValue(), frame);
    Result ifTrue = scalar(op.getTrueValue(), frame);
    return choose(condition->numerator, ifTrue, scalar(op.getFalseValue(), frame));
  }

  static Result choose(const SizeExpr &condition, const Result &ifTrue, const Result &ifFalse) {
    if (!ifTrue || !ifFalse || !ifTrue->isInteger() || !ifFalse->isInteger())
      return std::nullopt;
    SizeExpr chosen = select(condition, ifTrue->numerator, ifFalse->numerator);
    // Exporters write a minimum or a maximum so too.
    for (const SizeExpr &simpler :
         {min(ifTrue->numerator, ifFalse->numerator), max(ifTrue->numerator, ifFalse->numerator)})
      if (isSame(chosen, simpler))
        return Fraction{simpler};
    return Fraction{chosen};
  }

  static Result binary(Operation *op, const Fraction &lhs, const Fraction &rhs) {
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      return compareIntegers(comparison.getPredicate(), lhs.numerator, rhs.numerator);
    if (auto comparison = dyn_cast<arith::CmpFOp>(op))
      return compareFloats(comparison, lhs, rhs);
    return isa<FloatType>(op->getResult(0).getType())
               ? floatArithmetic(op, lhs, rhs)
               : integerArithmetic(op, lhs.numerator, rhs.numerator);
  }

  static Result conversion(Operation *op, const Fraction &x) {
    using namespace arith;
    Type from = op->getOperand(0).getType();
    bool isNatural = x.range().first >= 0;
    if (isa<IndexCastOp, ExtSIOp, TruncIOp, SIToFPOp>(op))
      return from.isInteger(1) ? Result() : x;
    if (isa<IndexCastUIOp, ExtUIOp, UIToFPOp>(op))
      return isNatural ? x : Result();
    if (isa<ExtFOp, TruncFOp>(op))
      return x.factor == 1 ? x : Result();
    if (isa<NegFOp>(op))
      return negated(x);
    if (isa<math::AbsIOp>(op))
      return Fraction{max(x.numerator, x.numerator * -1)};
    if (isa<math::CeilOp>(op))
      return negated(roundDown({x.numerator * -1, x.denominator, x.factor}, from));
    bool truncates = isa<FPToSIOp, FPToUIOp, math::TruncOp>(op) && (isNatural || x.isInteger());
    return isa<math::FloorOp>(op) || truncates ? roundDown(x, from) : std::nullopt;
  }

  BuildState &state;
  Data data;
  std::map<std::pair<void *, Shape>, Result> elements;
  int64_t depth = 0;
  int64_t steps = 0;
};

} // namespace

std::optional<SymbolicValue> symbolicValueOf(BuildState &state, Value tensor, ArrayRef<int64_t> at,
                                             Data data) {
  SymbolicInterpreter interpreter(state, data);
  Result result = interpreter.element(tensor, at);
  if (!result || !result->isInteger())
    return std::nullopt;
  return SymbolicValue{result->numerator, interpreter.guards};
}

} // namespace castnn::onnx
