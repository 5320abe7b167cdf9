// What operators share that take sizes that vary.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

inline bool isSymbolic(const Size &size) { return size.expr().varies(); }

/// `size`, which a run requires not to be negative. A constant is left for `checkShape` to judge.
Size checkedSize(TensorBuilder &builder, const SizeExpr &size);

/// Any integer, junk too, as the nearest index below `size`.
Index clampedIndex(ElementBuilder &b, Val integer, const Size &size);
/// The value that `size` has in a run, as a number of `type`.
Val sizeAs(ElementBuilder &b, const SizeExpr &size, mlir::Type type);

} // namespace castnn::onnx
