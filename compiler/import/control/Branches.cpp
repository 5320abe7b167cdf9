#include "compiler/import/control/Branches.h"

#include "compiler/import/control/Conditions.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace castnn::onnx {
namespace {

/// Holds each of `sides` less `base`.
Interval around(const std::array<SizeExpr, 2> &sides, const SizeExpr &base) {
  SizeRange first = (sides[0] - base).range();
  SizeRange second = (sides[1] - base).range();
  return {std::min(first.low, second.low), std::max(first.high, second.high)};
}

int64_t widthOf(Interval range) { return range.max - range.min; }

/// An op's results are fixed when it is made, so the sides grow in a draft. What stands for each
/// result afterward is a `Later`, which can be called once the op exists.
class Branch {
public:
  Branch(TensorBuilder &builder, Tensor flag, std::optional<SizeExpr> condition,
         bool keepsValuesApart)
      : builder(builder), flag(std::move(flag)), condition(std::move(condition)),
        keepsValuesApart(keepsValuesApart),
        draft(
            graph::IfOp::create(builder.ir(), builder.location(), TypeRange(), this->flag.value)) {}

  Expected<Results> build(SideBuilder buildSide) {
    std::array<Results, 2> sides;
    for (size_t side : {0, 1}) {
      size_t outerRequirements = builder.requirements().size();
      builder.ir().createBlock(&draft->getRegion(side));
      TRY(builder.scoped([&]() -> Error {
        if (condition)
          builder.assume(side == 0 ? *condition : SizeExpr(1) - *condition);
        for (const Datum &result : TRY(buildSide(side == 0)))
          sides[side].push_back(decidedSide(builder, result));
        return Error::success();
      }));
      builder.ir().setInsertionPoint(draft);
      flag = TRY(requireOnlyWhere(builder, outerRequirements, flag, side == 0));
    }
    if (sides[0].size() != sides[1].size())
      return makeError("the branches differ in the number of their outputs");
    SmallVector<Later<Datum>> merged;
    for (auto [lhs, rhs] : llvm::zip_equal(sides[0], sides[1]))
      merged.push_back(TRY(merge(lhs, rhs)));
    finish();
    Results results;
    for (const Later<Datum> &result : merged)
      results.push_back(result());
    return results;
  }

private:
  template <typename T>
  using Later = std::function<T()>;

  Later<Value> yield(function_ref<Tensor(size_t side)> make) {
    for (size_t side : {0, 1}) {
      OpBuilder::InsertionGuard guard(builder.ir());
      builder.ir().setInsertionPointToEnd(&draft->getRegion(side).front());
      yields[side].push_back(make(side).value);
    }
    return [this, number = yields[0].size() - 1] { return op.getResult(number); };
  }

  void finish() {
    OpBuilder &ir = builder.ir();
    for (size_t side : {0, 1}) {
      ir.setInsertionPointToEnd(&draft->getRegion(side).front());
      graph::YieldOp::create(ir, builder.location(), yields[side]);
    }
    ir.setInsertionPointToEnd(draft->getBlock());
    op = graph::IfOp::create(ir, builder.location(), ValueRange(yields[0]).getTypes(), flag.value);
    op.getThenRegion().takeBody(draft.getThenRegion());
    op.getElseRegion().takeBody(draft.getElseRegion());
    draft.erase();
  }

  bool isInScope(const SizeExpr &size) { return builder.symbols().areInScope(size); }

  /// Nothing if it takes a new symbol.
  std::optional<SizeExpr> common(const std::array<SizeExpr, 2> &sides) {
    if (!isInScope(sides[0]) || !isInScope(sides[1]))
      return std::nullopt;
    if (isSame(sides[0], sides[1]))
      return sides[0];
    if (!condition)
      return std::nullopt;
    return min(select(*condition, sides[0], sides[1]), std::max(sides[0].max(), sides[1].max()));
  }

  Later<SizeExpr> mergeIntegers(const std::array<SizeExpr, 2> &sides) {
    if (std::optional<SizeExpr> size = common(sides))
      return [size = *size] { return size; };
    // As a difference from one side, a size still shows how much a loop's trip adds to it.
    SizeExpr base = 0;
    for (const SizeExpr &side : sides)
      if (isInScope(side) && widthOf(around(sides, side)) < widthOf(around(sides, base)))
        base = side;
    Later<Value> value = yield(
        [&](size_t side) { return builder.integerTensor(DType::Int64, {}, sides[side] - base); });
    return [this, value, sides, base] {
      Interval range = around(sides, base);
      return min(base + builder.bind({value(), DType::Int64}, range.min, {range.max}),
                 around(sides, 0).max);
    };
  }

  /// For an integer that matters on one side only.
  std::array<SizeExpr, 2> onSide(size_t side, const SizeExpr &size) {
    std::array<SizeExpr, 2> sides = {size, size};
    if (!isInScope(size))
      sides[1 - side] = size.min();
    return sides;
  }

  /// One of the two may be null, if the result does not matter there.
  Later<Tensor> mergeTensors(const std::array<Tensor, 2> &sides) {
    size_t given = sides[0] ? 0 : 1;
    Shape bounds;
    SmallVector<Later<SizeExpr>> sizes;
    bool bindsSize = false;
    for (int64_t axis = 0; axis < sides[given].rank(); ++axis) {
      std::array<SizeExpr, 2> both = onSide(given, sides[given].size(axis).expr());
      if (sides[0] && sides[1])
        both = {sides[0].size(axis).expr(), sides[1].size(axis).expr()};
      bounds.push_back(std::max({both[0].max(), both[1].max(), sides[given].dim(axis),
                                 sides[1] ? sides[1].dim(axis) : 0}));
      bindsSize |= !common(both);
      sizes.push_back(mergeIntegers(both));
    }
    DType dtype = sides[given].dtype;
    Later<Value> value = yield([&](size_t side) {
      const Tensor &x = sides[side];
      if (!x)
        return builder.fill(dtype, bounds, 0);
      // Within the branch, a size that is bound after it counts as its bound.
      bool fits = x.shape() == ArrayRef(bounds) && (!bindsSize || !x.isBounded());
      return fits ? x : builder.withRoom(x, bounds);
    });
    return [this, value, sizes, dtype] {
      SizeExprs exprs;
      for (const Later<SizeExpr> &size : sizes)
        exprs.push_back(size());
      return builder.prefix({value(), dtype}, builder.sizesOf(exprs));
    };
  }

  /// The elements of a small integer tensor, if code outside the branch can compute them.
  Expected<std::optional<SizeExprs>> valuesOf(const Tensor &x) {
    constexpr int64_t mostElements = 2 * maxRank;
    if (isFloat(x.dtype) || x.isBounded() || x.elementCount() > mostElements)
      return std::nullopt;
    SizeExprs values;
    for (const std::optional<SizeExpr> &value : TRY(builder.integerValues(x))) {
      if (!value || (value->varies() && !llvm::isInt<32>(std::max(value->max(), -value->min()))))
        return std::nullopt;
      values.push_back(*value);
    }
    return values;
  }

  /// A copy outside the branch of `tensor`, if that only shows a tensor from there.
  Value viewOutside(Value tensor) {
    if (!draft->isAncestor(tensor.getParentRegion()->getParentOp()))
      return tensor;
    auto view = tensor.getDefiningOp<graph::ViewOp>();
    Value source = view ? viewOutside(view.getSource()) : Value();
    if (!source)
      return {};
    IRMapping mapping;
    mapping.map(view.getSource(), source);
    return builder.ir().clone(*view, mapping)->getResult(0);
  }

  Expected<Later<Tensor>> liftTensor(size_t side, const Tensor &x) {
    Tensor outside = x;
    if (std::optional<SizeExprs> values = TRY(valuesOf(x)))
      outside = builder.integerTensor(x.dtype, x.shape(), *values);
    else
      outside.value = isInScope(productOf(x.sizes().exprs())) ? viewOutside(x.value) : Value();
    if (outside)
      return [outside] { return outside; };
    return mergeTensors({side == 0 ? x : Tensor(), side == 1 ? x : Tensor()});
  }

  static Later<Datum> withTensors(Datum datum, SmallVector<Later<Tensor>> tensors) {
    return [datum = std::move(datum), tensors = std::move(tensors)]() mutable {
      for (auto [slot, tensor] : llvm::zip_equal(tensorsIn(datum), tensors))
        *slot = tensor();
      return datum;
    };
  }

  /// What stands for `datum` after the branch, in the runs that took `side`.
  Expected<Later<Datum>> lift(size_t side, Datum datum) {
    if (const auto *fork = std::get_if<Fork>(&datum)) {
      Later<SizeExpr> inner = mergeIntegers(onSide(side, fork->condition));
      Later<Datum> ifTrue = TRY(lift(side, fork->side(true)));
      Later<Datum> ifFalse = TRY(lift(side, fork->side(false)));
      return [inner, ifTrue, ifFalse] {
        SizeExpr holds = inner();
        Datum first = ifTrue();
        return Datum(forkOf(holds, first, ifFalse()));
      };
    }
    SmallVector<Later<Tensor>> tensors;
    for (const Tensor *x : tensorsIn(datum))
      tensors.push_back(TRY(liftTensor(side, *x)));
    return withTensors(datum, tensors);
  }

  /// Shape arithmetic needs lists of known length, and after a fork, the values of each side.
  Expected<bool> areKeptApart(const Datum &lhs, const Datum &rhs) {
    if (!haveOneStructure(lhs, rhs))
      return true;
    const auto *left = std::get_if<Tensor>(&lhs);
    const auto *right = std::get_if<Tensor>(&rhs);
    if (!left || (!keepsValuesApart && left->shape() == right->shape()))
      return false;
    std::optional<SizeExprs> first = TRY(valuesOf(*left));
    std::optional<SizeExprs> second = TRY(valuesOf(*right));
    return first && second && (first != second || left->shape() != right->shape());
  }

  Expected<Later<Datum>> merge(Datum lhs, Datum rhs) {
    if (TRY(areKeptApart(lhs, rhs)))
      return fork(lhs, rhs);
    SmallVector<Later<Tensor>> tensors;
    for (auto [left, right] : llvm::zip_equal(tensorsIn(lhs), tensorsIn(rhs))) {
      if (left->dtype != right->dtype)
        return makeError("one branch gives {0} and the other {1}", left->str(), right->str());
      Shape bounds;
      for (auto [first, second] : llvm::zip_equal(left->shape(), right->shape()))
        bounds.push_back(std::max(first, second));
      TRY(checkShape(bounds));
      std::optional<SizeExprs> values = TRY(valuesOf(*left));
      bool areEqual = values && left->shape() == right->shape() && values == TRY(valuesOf(*right));
      tensors.push_back(areEqual ? TRY(liftTensor(0, *left)) : mergeTensors({*left, *right}));
    }
    if (auto *sequence = std::get_if<Sequence>(&lhs); sequence && sequence->packed)
      if (const std::optional<PackedItems> &other = std::get<Sequence>(rhs).packed)
        sequence->packed->lengths = {std::min(sequence->packed->lengths.min, other->lengths.min),
                                     std::max(sequence->packed->lengths.max, other->lengths.max)};
    return withTensors(lhs, tensors);
  }

  Expected<Later<Datum>> fork(const Datum &lhs, const Datum &rhs) {
    const auto *left = std::get_if<Tensor>(&lhs);
    const auto *right = std::get_if<Tensor>(&rhs);
    if (left && right && left->dtype != right->dtype)
      return makeError("one branch gives {0} and the other {1}", left->str(), right->str());
    if (!condition) {
      auto asInteger = [&](ElementBuilder &b) { return castElement(flag.read(b), DType::Int64); };
      condition = TRY(builder.computeInteger(asInteger, {0, 1}));
    }
    Later<Datum> ifTrue = TRY(lift(0, lhs));
    Later<Datum> ifFalse = TRY(lift(1, rhs));
    return [holds = *condition, ifTrue, ifFalse] {
      Datum first = ifTrue();
      return Datum(forkOf(holds, first, ifFalse()));
    };
  }

  TensorBuilder &builder;
  Tensor flag;
  /// The flag as 0 or 1, if it follows from symbols.
  std::optional<SizeExpr> condition;
  bool keepsValuesApart;
  graph::IfOp draft;
  graph::IfOp op;
  std::array<SmallVector<Value>, 2> yields;
};

} // namespace

Tensor flagOf(TensorBuilder &builder, const SizeExpr &condition) {
  return builder.integerTensor(DType::Bool, {}, condition);
}

Datum decidedSide(const TensorBuilder &builder, const Datum &datum) {
  const auto *fork = std::get_if<Fork>(&datum);
  if (!fork)
    return datum;
  if (std::optional<bool> holds = builder.decided(fork->condition))
    return decidedSide(builder, fork->side(*holds));
  return forkOf(fork->condition, decidedSide(builder, fork->side(true)),
                decidedSide(builder, fork->side(false)));
}

Expected<Results> buildBranch(TensorBuilder &builder, const Tensor &flag, SideBuilder build) {
  std::optional<SizeExpr> condition = TRY(symbolicFlag(builder, flag));
  // The side that is not taken may be ill-typed, so it is never looked at.
  if (std::optional<bool> holds = condition ? builder.decided(*condition) : std::nullopt)
    return build(*holds);
  return Branch(builder, flag, condition, /*keepsValuesApart=*/false).build(build);
}

Expected<Results> buildCases(TensorBuilder &builder, const SizeExpr &condition, SideBuilder build) {
  Results results;
  std::optional<bool> failed;
  Error error = builder.attempt([&]() -> Error {
    Branch branch(builder, flagOf(builder, condition), condition, /*keepsValuesApart=*/true);
    results = TRY(branch.build([&](bool side) {
      Expected<Results> built = build(side);
      if (!built)
        failed = side;
      return built;
    }));
    return Error::success();
  });
  if (!error)
    return results;
  if (!failed)
    return error;
  std::string reason = llvm::toString(std::move(error));
  SizeExpr isValid = *failed ? SizeExpr(1) - condition : condition;
  builder.requireMargin(isValid - 1, reason);
  builder.assume(isValid);
  return build(!*failed);
}

} // namespace castnn::onnx
