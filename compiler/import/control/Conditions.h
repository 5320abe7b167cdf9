// The conditions of branches and loops, and the requirements of the code that they guard.
#pragma once

#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

/// The value of a bool scalar, if that is known at compile time. A null one is true.
Expected<std::optional<bool>> knownFlag(TensorBuilder &builder, const Tensor &flag);
/// The same as 0 or 1, if it follows from symbols.
Expected<std::optional<SizeExpr>> symbolicFlag(TensorBuilder &builder, const Tensor &flag);

/// Lets the requirements from number `first` on count only where `flag` equals `wanted` and
/// `reached` is 1. Gives the flag to use in its place: if the data decides it, that one fails the
/// run where a requirement counts and is not met.
Expected<Tensor> requireOnlyWhere(TensorBuilder &builder, size_t first, const Tensor &flag,
                                  bool wanted, const SizeExpr &reached = 1);

} // namespace castnn::onnx
