#include "compiler/import/operators/RangedOperands.h"

namespace castnn::onnx {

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
