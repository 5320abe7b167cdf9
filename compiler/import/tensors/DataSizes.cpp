// The part of `TensorBuilder` that makes symbols of the sizes which the data decides. From there on
// they are like the inputs' sizes, so no operator needs to tell the two apart.
#include "compiler/import/tensors/SymbolicValues.h"

#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace castnn::onnx {

SizeExpr TensorBuilder::bind(const Tensor &scalar, int64_t low, const SizeBound &high) {
  // A symbol keeps two values, so that it stays one.
  SizeExpr symbol =
      state.symbols.add({std::min(low, high.most - 1), high.most}, high.value.has_value());
  graph::BindOp::create(ir(), loc, scalar.value, graph::varyingSizes(loc.getContext(), symbol),
                        high.value ? ir().getStringAttr(*high.value) : nullptr);
  return symbol;
}

SizeExprs TensorBuilder::drawKey() {
  SizeExprs key = {state.symbols.add({0, INT32_MAX}), state.symbols.add({0, INT32_MAX})};
  graph::DrawOp::create(ir(), loc, graph::varyingSizes(loc.getContext(), key));
  return key;
}

SizeExpr TensorBuilder::bindValue(const Tensor &scalar, int64_t low, const SizeBound &high) {
  std::optional<SymbolicValue> found = symbolicValueOf(state, scalar.value, {}, Data::Replaced);
  SizeExpr symbol = bind(scalar, low, high);
  if (found)
    state.symbols.inScope.back().formula = found->value;
  return symbol;
}

/// The value of an `int64` scalar, if it needs no new symbol.
Expected<std::optional<SizeExpr>> TensorBuilder::followValue(const Tensor &scalar) {
  if (isConstant(scalar))
    return SizeExpr(TRY(evaluate(scalar)).integerAt(0));
  auto isInScope = [&](const SizeExpr &size) { return state.symbols.areInScope(size); };
  for (Data data : {Data::Refused, Data::Unknown, Data::Replaced}) {
    std::optional<SymbolicValue> found = symbolicValueOf(state, scalar.value, {}, data);
    if (!found || !isInScope(found->value) || !llvm::all_of(found->guards, isInScope))
      continue;
    for (const SizeExpr &holds : found->guards)
      requireMargin(holds - 1, "a size is invalid");
    return found->value;
  }
  Interval range = TRY(ranges(scalar))[0];
  return range.min == range.max ? std::optional<SizeExpr>(range.min) : std::nullopt;
}

Expected<SizeExpr> TensorBuilder::computeInteger(ElementBody body, Interval valid) {
  Tensor scalar = map(DType::Int64, {}, body);
  std::optional<SizeExpr> value = TRY(followValue(scalar));
  if (!value) {
    Interval range = TRY(ranges(scalar))[0];
    value = bindValue(scalar, std::max(range.min, valid.min),
                      {std::clamp(range.max, valid.min, valid.max)});
  }
  requireMargin(min(*value - valid.min, SizeExpr(valid.max) - *value), "a size is out of range");
  return clamp(*value, valid.min, valid.max);
}

Expected<Size> TensorBuilder::computeSize(ElementBody body, const SizeExpr &most) {
  Tensor scalar = map(DType::Int64, {}, body);
  std::optional<SizeExpr> size = TRY(followValue(scalar));
  if (size && !size->varies())
    return Size(size->max());
  if (!size) {
    // A Range may have made a symbol of the same number, for which it takes 0 if that is negative.
    size = TRY(followValue(map(DType::Int64, scalar, [](Val x) { return max(x, 0); })));
    auto isNegative = [](Val x) { return castElement(x < 0, DType::Int64); };
    if (size)
      requireMargin(bind(map(DType::Int64, scalar, isNegative), 0, {1}) * -1, "a size is negative");
  }
  if (!size) {
    Interval range = TRY(ranges(scalar))[0];
    if (auto found = symbolicValueOf(state, scalar.value, {}, Data::Unknown))
      range = {std::max(range.min, found->value.min()), std::min(range.max, found->value.max())};
    SizeBound bound =
        TRY(state.symbols.boundFor(std::clamp<int64_t>(range.max, 0, most.max()), most));
    size = bindValue(scalar, std::max<int64_t>(range.min, 0), bound);
  }
  requireMargin(min(*size, most - *size), "a size is negative or too large");
  return sizeOf(min(*size, most.max()));
}

std::optional<int64_t> TensorBuilder::difference(const Tensor &lhs, const Tensor &rhs) {
  Tensor distance = map(DType::Int64, {}, [&](ElementBuilder &b) {
    Val left = castElement(lhs.read(b), DType::Int64);
    return left - castElement(rhs.read(b), DType::Int64);
  });
  std::optional<SymbolicValue> found = symbolicValueOf(state, distance.value, {}, Data::Unknown);
  return found ? found->value.asConstant() : std::nullopt;
}

std::optional<bool> TensorBuilder::decided(const SizeExpr &condition) const {
  if (SizeRange range = condition.range(); !range.varies())
    return range.low != 0;
  for (const SizeExpr &assumed : state.assumptions)
    for (bool holds : {true, false})
      if (isSame(assumed, holds ? condition : SizeExpr(1) - condition))
        return holds;
  return std::nullopt;
}

Error TensorBuilder::scoped(function_ref<Error()> build) {
  auto forget = llvm::scope_exit(
      [&, symbols = state.symbols.inScope.size(), assumptions = state.assumptions.size()] {
        state.symbols.inScope.resize(symbols);
        state.assumptions.resize(assumptions);
      });
  return build();
}

} // namespace castnn::onnx
