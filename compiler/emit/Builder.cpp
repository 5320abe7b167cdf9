// Builds constants, index arithmetic and control flow.
#include "compiler/emit/Builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace castnn {

SmallVector<Value> valuesOf(ArrayRef<Val> vals) {
  return llvm::map_to_vector(vals, [](Val val) { return val.get(); });
}

Val Builder::apply(StringRef name, ValueRange operands, Type type,
                   ArrayRef<NamedAttribute> attributes) {
  assert(!name.empty() && "the operation is not defined for this type");
  Operation *op = opBuilder.create(loc, opBuilder.getStringAttr(name), operands, type, attributes);
  SmallVector<Value, 1> folded;
  if (failed(opBuilder.tryFold(op, folded)) || folded.empty())
    return wrap(op->getResult(0));
  op->erase();
  return wrap(folded.front());
}

static Val constant(Builder &b, TypedAttr element, Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    element = DenseElementsAttr::get(vector, element);
  return b.wrap(arith::ConstantOp::create(b.ir(), b.location(), element));
}

Val Builder::floating(double value, Type type) {
  Type element = getElementTypeOrSelf(type);
  if (!isa<FloatType>(element))
    return integer(static_cast<int64_t>(value), type);
  return constant(*this, opBuilder.getFloatAttr(element, value), type);
}

Val Builder::integer(int64_t value, Type type) {
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element))
    return floating(static_cast<double>(value), type);
  unsigned width = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  APInt bits(width, value, /*isSigned=*/true, /*implicitTrunc=*/true);
  return constant(*this, opBuilder.getIntegerAttr(element, bits), type);
}

Index Builder::bind(Val value, int64_t min, int64_t max) {
  variables.push_back(value.get());
  if (APInt known; matchPattern(value.get(), m_ConstantInt(&known)))
    return known.getSExtValue();
  return Index::variable(variables.size() - 1, min, max);
}

Val Builder::atomValue(const Index::Atom &atom) {
  if (atom.kind == Index::Atom::Kind::Variable)
    return wrap(variables[atom.id]);
  // Shifted so that it cannot be negative, the dividend allows the cheaper unsigned division.
  int64_t shift = std::min<int64_t>(0, floorDiv(atom.dividend.min(), atom.divisor));
  Val dividend = value(atom.dividend - shift * atom.divisor).asUnsigned();
  if (atom.kind == Index::Atom::Kind::Remainder)
    return (dividend % atom.divisor).asUnsigned(false);
  return (dividend / atom.divisor).asUnsigned(false) + shift;
}

Val Builder::value(const Index &index) {
  Val sum;
  for (const auto &[coefficient, atom] : index.terms()) {
    Val term = atomValue(*atom);
    if (!sum)
      sum = term * coefficient;
    else
      sum = coefficient < 0 ? sum - term * -coefficient : sum + term * coefficient;
  }
  return sum ? sum + index.constant() : integer(index.constant(), opBuilder.getIndexType());
}

Val Builder::less(const Index &lhs, const Index &rhs) {
  Index margin = rhs - lhs;
  if (margin.min() > 0 || margin.max() <= 0)
    return boolean(margin.min() > 0);
  return value(lhs) < value(rhs);
}

Val Builder::inRange(const Index &index, const Index &size) {
  if (index.min() >= 0 || index.max() < 0)
    return index.min() >= 0 ? less(index, size) : boolean(false);
  if (index.max() < size.min())
    return value(index) >= 0;
  Val position = value(index).asUnsigned();
  return position < value(size);
}

Index Builder::min(const Index &lhs, const Index &rhs) {
  Index margin = rhs - lhs;
  if (margin.min() >= 0 || margin.max() <= 0)
    return margin.min() >= 0 ? lhs : rhs;
  return bind(castnn::min(value(lhs), value(rhs)), std::min(lhs.min(), rhs.min()),
              std::min(lhs.max(), rhs.max()));
}

Index Builder::max(const Index &lhs, const Index &rhs) {
  Index margin = rhs - lhs;
  if (margin.min() >= 0 || margin.max() <= 0)
    return margin.min() >= 0 ? rhs : lhs;
  return bind(castnn::max(value(lhs), value(rhs)), std::max(lhs.min(), rhs.min()),
              std::max(lhs.max(), rhs.max()));
}

Index Builder::multiply(const Index &lhs, const Index &rhs) {
  if (std::optional<int64_t> factor = rhs.asConstant())
    return lhs * *factor;
  if (std::optional<int64_t> factor = lhs.asConstant())
    return rhs * *factor;
  Val left = value(lhs);
  return bind(left * value(rhs), std::max<int64_t>(lhs.min(), 0) * std::max<int64_t>(rhs.min(), 0),
              lhs.max() * rhs.max());
}

Index Builder::divide(const Index &lhs, const Index &rhs) {
  if (std::optional<int64_t> divisor = rhs.asConstant())
    return lhs / std::max<int64_t>(*divisor, 1);
  Val dividend = value(lhs).asUnsigned();
  return bind((dividend / value(max(rhs, 1))).asUnsigned(false), 0,
              lhs.max() / std::max<int64_t>(rhs.min(), 1));
}

Index Builder::remainder(const Index &lhs, const Index &rhs) {
  if (std::optional<int64_t> divisor = rhs.asConstant())
    return lhs % std::max<int64_t>(*divisor, 1);
  Val dividend = value(lhs).asUnsigned();
  return bind((dividend % value(max(rhs, 1))).asUnsigned(false), 0,
              std::min(lhs.max(), rhs.max() - 1));
}

Vals Builder::wrapLike(ValueRange values, const Vals &model) {
  Vals result;
  for (auto [value, like] : llvm::zip_equal(values, model))
    result.emplace_back(*this, value, like.isUnsigned());
  return result;
}

Vals Builder::loop(const LoopRange &range, const Vals &initial, CarryingBody body) {
  Index length = range.end - range.begin;
  if (length.max() <= 0)
    return initial;
  if (length.min() > 0 && length.max() <= range.step)
    return body(range.begin, initial);

  // A strided loop counts its trips, so that the index it gives is known to be a multiple.
  bool countsTrips = range.step != 1;
  Index first = countsTrips ? 0 : range.begin;
  Index limit = countsTrips ? (length + (range.step - 1)) / range.step : range.end;
  Value lower = value(first).get();
  Value upper = value(limit).get();
  Value one = value(1).get();
  auto op = scf::ForOp::create(opBuilder, loc, lower, upper, one, valuesOf(initial),
                               [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(opBuilder);
  opBuilder.setInsertionPointToStart(op.getBody());
  for (auto [carried, start] : llvm::zip_equal(op.getRegionIterArgs(), initial))
    carried.setLoc(start.get().getLoc());
  Index counter = bind(wrap(op.getInductionVar()).named(range.name), first.min(), limit.max() - 1);
  Vals next = body(countsTrips ? range.begin + counter * range.step : counter,
                   wrapLike(op.getRegionIterArgs(), initial));
  scf::YieldOp::create(opBuilder, loc, valuesOf(next));
  return wrapLike(op.getResults(), initial);
}

void Builder::loop(const LoopRange &range, function_ref<void(const Index &)> body) {
  loop(range, {}, [&](const Index &counter, const Vals &) {
    body(counter);
    return Vals();
  });
}

Vals Builder::loopNest(StringRef name, ArrayRef<Index> sizes, const Vals &initial,
                       function_ref<Vals(const Indices &, const Vals &)> body) {
  if (sizes.empty())
    return body({}, initial);
  return loopNest(name, sizes.drop_back(), initial, [&](const Indices &outer, const Vals &carried) {
    return loop({name, 0, sizes.back()}, carried, [&](const Index &counter, const Vals &inner) {
      Indices indices = outer;
      indices.push_back(counter);
      return body(indices, inner);
    });
  });
}

Vals Builder::whileLoop(const Vals &initial, function_ref<Val(const Vals &)> condition,
                        function_ref<Vals(const Vals &)> body) {
  SmallVector<Value> values = valuesOf(initial);
  auto op =
      scf::WhileOp::create(opBuilder, loc, TypeRange(ValueRange(values)), values, nullptr, nullptr);
  OpBuilder::InsertionGuard guard(opBuilder);
  opBuilder.setInsertionPointToStart(op.getBeforeBody());
  Val proceeds = condition(wrapLike(op.getBeforeArguments(), initial));
  scf::ConditionOp::create(opBuilder, loc, proceeds.get(), op.getBeforeArguments());
  opBuilder.setInsertionPointToStart(op.getAfterBody());
  Vals next = body(wrapLike(op.getAfterArguments(), initial));
  scf::YieldOp::create(opBuilder, loc, valuesOf(next));
  return wrapLike(op.getResults(), initial);
}

Vals Builder::branch(Val condition, function_ref<Vals()> ifTrue, function_ref<Vals()> ifFalse) {
  if (APInt known; matchPattern(condition.get(), m_ConstantInt(&known)))
    return known.isZero() ? ifFalse() : ifTrue();

  // The result types are known only once a side is built, so the op gets them afterwards.
  auto draft = scf::IfOp::create(opBuilder, loc, TypeRange(), condition.get(), true, true);
  Vals results;
  for (auto [region, side] : llvm::zip_equal(draft->getRegions(), std::array{ifTrue, ifFalse})) {
    opBuilder.setInsertionPointToStart(&region.front());
    results = side();
    scf::YieldOp::create(opBuilder, loc, valuesOf(results));
  }
  opBuilder.setInsertionPointAfter(draft);
  SmallVector<Value> values = valuesOf(results);
  auto op = scf::IfOp::create(opBuilder, loc, TypeRange(ValueRange(values)), condition.get(), false,
                              false);
  op.getThenRegion().takeBody(draft.getThenRegion());
  op.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return wrapLike(op.getResults(), results);
}

void Builder::when(Val condition, function_ref<void()> ifTrue, function_ref<void()> ifFalse) {
  auto side = [](function_ref<void()> build) {
    return [build] {
      if (build)
        build();
      return Vals();
    };
  };
  branch(condition, side(ifTrue), side(ifFalse));
}

} // namespace castnn
