// What operators share that take symbolic sizes, or operands computed from them.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

inline bool isSymbolic(const Size &size) { return size.expr().varies(); }

/// The size up to which a loop runs: the bound, in place of one that depends on the data.
inline Size symbolicOrBound(const Size &size) { return size.dependsOnData() ? size.bound : size; }
Sizes symbolicOrBounds(const Sizes &sizes);

/// The values of an operand that must follow from constants and symbolic sizes; none if it is left
/// out.
Expected<SizeExprs> symbolicIntegers(Node &node, size_t index);
/// The same for a list that is an attribute in old opsets.
Expected<SizeExprs> symbolicIntegersFrom(Node &node, StringRef name, size_t index);
/// The same for an operand that gives sizes.
Expected<Sizes> symbolicSizes(Node &node, size_t index);

/// `size`, which a run requires not to be negative. A constant is left for `checkShape` to judge.
Size checkedSize(TensorBuilder &builder, const SizeExpr &size);

/// Any integer, junk too, as the nearest index below `size`.
Index clampedIndex(ElementBuilder &b, Val integer, const Size &size);
/// The value that `size` has in a run, as a number of `type`.
Val sizeAs(ElementBuilder &b, const SizeExpr &size, mlir::Type type);

} // namespace castnn::onnx
