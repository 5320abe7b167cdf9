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
  OpBuilder::InsertionGuard guard(ir());
  ir().setInsertionPointToEnd(state.constants);
  Value extent = graph().map({}, [&](ElementBuilder &b) { return toInt64(b, b.size(natural)); });
  return state.symbolicSizes.emplace_back(range.high, extent);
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
    std::optional<SymbolicValue> found = symbolicValueOf(state, x.value, at);
    if (found && found->guards.empty() && (!isUnsigned(x.dtype) || found->value.min() >= 0))
      value = found->value;
  }
  return values;
}

Size TensorBuilder::computeSize(int64_t bound, ElementBody body) {
  auto clamped = [&](ElementBuilder &b) { return min(max(body(b), 0), bound); };
  Value extent = graph().map({}, clamped);
  std::optional<SymbolicValue> found =
      state.symbolicSizes.empty() ? std::nullopt : symbolicValueOf(state, extent, {});
  if (!found)
    return {bound, extent};
  for (const SizeExpr &holds : found->guards)
    requireMargin(holds - 1, "a size is invalid");
  return sizeOf(found->value);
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
  if (lhs.dependsOnData() || rhs.dependsOnData() || (!lhs.extent && !rhs.extent))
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
    return view(x, sizes, [](ArrayRef<Index> at) { return Indices(at); });
  // What lies between the two bounds is junk at every valid size.
  return map(x.dtype, sizes, [&](ElementBuilder &b) {
    return x.read(b, b.indices(), b.integer(0, x.elementType()));
  });
}

} // namespace castnn::onnx
