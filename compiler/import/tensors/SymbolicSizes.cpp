// The part of `TensorBuilder` that makes symbolic sizes, and records what the model needs of them.
#include "compiler/import/tensors/SymbolicValues.h"

using namespace mlir;

namespace castnn::onnx {

Size TensorBuilder::sizeOf(const SizeExpr &size) {
  SizeExpr natural = max(size, 0);
  SizeRange range = natural.range();
  if (!range.varies())
    return range.low;
  for (const Size &known : state.symbolicSizes)
    if (known.bound == range.high && isSame(known.expr(), natural))
      return known;
  return state.symbolicSizes.emplace_back(range.high, &state.extents.emplace_back(natural));
}

Sizes TensorBuilder::sizesOf(ArrayRef<SizeExpr> sizes) {
  Sizes all;
  for (const SizeExpr &size : sizes)
    all.push_back(sizeOf(size));
  return all;
}

SmallVector<std::optional<SizeExpr>> TensorBuilder::symbolicValues(const Tensor &x) {
  constexpr int64_t mostElements = 64;
  SmallVector<std::optional<SizeExpr>> values(std::min(x.elementCount(), mostElements + 1));
  if (state.symbolicSizes.empty() || isFloat(x.dtype) || x.isBounded() ||
      x.elementCount() > mostElements)
    return values;
  for (auto [position, value] : llvm::enumerate(values)) {
    Shape at(llvm::map_range(delinearize(static_cast<int64_t>(position), x.shape()),
                             std::mem_fn(&Index::constant)));
    std::optional<SymbolicValue> found = symbolicValueOf(state, x.value, at, Data::Refused);
    if (!found && !state.symbols.inScope.empty())
      found = symbolicValueOf(state, x.value, at, Data::Replaced);
    if (found && found->guards.empty() && state.symbols.areInScope(found->value) &&
        (!isUnsigned(x.dtype) || found->value.min() >= 0))
      value = found->value;
  }
  return values;
}

Expected<SmallVector<std::optional<SizeExpr>>> TensorBuilder::integerValues(const Tensor &x) {
  SmallVector<Interval> intervals = TRY(ranges(x));
  SmallVector<std::optional<SizeExpr>> values;
  if (!isConstant(x))
    values = symbolicValues(x);
  values.resize(intervals.size());
  for (auto [value, interval] : llvm::zip_equal(values, intervals))
    if (interval.min == interval.max)
      value = interval.min;
  return values;
}

Tensor TensorBuilder::integerTensor(DType dtype, ArrayRef<int64_t> shape,
                                    ArrayRef<SizeExpr> values) {
  if (llvm::none_of(values, std::mem_fn(&SizeExpr::varies)))
    return integerConstant(dtype, shape, llvm::map_to_vector(values, std::mem_fn(&SizeExpr::max)));
  SmallVector<Value> parts;
  for (const SizeExpr &value : values)
    parts.push_back(graph().map(
        1, [&](ElementBuilder &b) { return castElement(toInt64(b, b.size(value)), dtype); }));
  return {graph().reshape(graph().concat(parts, 0), shape), dtype};
}

void TensorBuilder::requireMargin(const SizeExpr &margin, const Twine &reason) {
  auto isKnown = [&](const Requirement &known) { return known.margin == margin; };
  if (margin.min() < 0 && llvm::none_of(state.requirements, isKnown))
    state.requirements.push_back({margin, reason.str(), loc});
}

void TensorBuilder::requireEqual(const SizeExpr &lhs, const SizeExpr &rhs, const Twine &reason) {
  requireMargin(min(lhs - rhs, rhs - lhs), reason);
}

void TensorBuilder::dropRequirements(size_t first) {
  std::vector<Requirement> &all = state.requirements;
  all.erase(all.begin() + static_cast<std::ptrdiff_t>(first), all.end());
}

std::optional<Size> TensorBuilder::unify(const Size &lhs, const Size &rhs) {
  if (lhs == rhs)
    return lhs;
  if (!lhs.extent && !rhs.extent)
    return std::nullopt;
  SizeRange difference = (lhs.expr() - rhs.expr()).range();
  if (difference.low > 0 || difference.high < 0)
    return std::nullopt;
  requireEqual(lhs.expr(), rhs.expr(), "two sizes that must be equal differ");
  auto cost = [](const Size &size) { return std::pair(size.bound, size.expr().complexity()); };
  return cost(lhs) <= cost(rhs) ? lhs : rhs;
}

Expected<Tensor> TensorBuilder::conform(const Tensor &x, StringRef role, const Sizes &sizes) {
  if (!x || x.sizes() == sizes)
    return x;
  auto agrees = [&](const Size &own, const Size &wanted) { return unify(own, wanted).has_value(); };
  if (!llvm::equal(x.sizes(), sizes, agrees))
    return makeError("{0} must have the shape {1}, but is {2}", role, toString(sizes.bounds()),
                     x.str());
  if (llvm::equal(x.shape(), sizes.bounds(), std::greater_equal()))
    return prefix(x, sizes);
  // What lies between the two bounds is junk at every valid size.
  return map(x.dtype, sizes, [&](ElementBuilder &b) {
    return x.read(b, b.indices(), b.integer(0, x.elementType()));
  });
}

} // namespace castnn::onnx
