#include "compiler/import/operators/RangedOperands.h"

namespace castnn::onnx {

Sizes symbolicOrBounds(const Sizes &sizes) {
  return Sizes(llvm::map_range(sizes, symbolicOrBound));
}

Expected<SizeExprs> symbolicIntegers(Node &node, size_t index) {
  SizeExprs values;
  if (Tensor x = node.input(index); x && !node.isConstant(x)) {
    for (const std::optional<SizeExpr> &value : node.symbolicValues(x))
      if (value)
        values.push_back(*value);
    if (!values.empty() && std::ssize(values) == x.elementCount())
      return values;
  }
  Shape known = TRY(node.knownIntegers(index));
  return SizeExprs(known.begin(), known.end());
}

Expected<SizeExprs> symbolicIntegersFrom(Node &node, StringRef name, size_t index) {
  if (!node.has(name))
    return symbolicIntegers(node, index);
  ArrayRef<int64_t> values = node.integers(name);
  return SizeExprs(values.begin(), values.end());
}

Expected<Sizes> symbolicSizes(Node &node, size_t index) {
  Sizes sizes;
  for (const SizeExpr &size : TRY(symbolicIntegers(node, index)))
    sizes.push_back(checkedSize(node, size));
  return sizes;
}

Size checkedSize(TensorBuilder &builder, const SizeExpr &size) {
  if (std::optional<int64_t> constant = size.asConstant())
    return *constant;
  builder.requireMargin(size, "a size of the result is negative");
  return builder.sizeOf(size);
}

Index clampedIndex(ElementBuilder &b, Val integer, const Size &size) {
  Val index = max(convert(integer, b.ir().getIndexType()), 0);
  return toIndex(b, isSymbolic(size) ? index : min(index, size.bound - 1), size);
}

Val sizeAs(ElementBuilder &b, const SizeExpr &size, mlir::Type type) {
  std::optional<int64_t> constant = size.asConstant();
  return constant ? b.integer(*constant, type) : convert(b.value(b.size(size)), type);
}

} // namespace castnn::onnx
