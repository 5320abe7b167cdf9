// Follows a model's shape arithmetic, and writes its results as functions of the inputs' sizes.
#pragma once

#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

struct SymbolicValue {
  SizeExpr value;
  /// The conditions of the guards on the way, each 0 or 1. The value holds where all of them do.
  SizeExprs guards;
};

/// The element `at` of an integer or bool tensor; nothing if the data, or arithmetic that a
/// `SizeExpr` cannot hold, decides it.
std::optional<SymbolicValue> symbolicValueOf(BuildState &state, mlir::Value tensor,
                                             ArrayRef<int64_t> at);

} // namespace castnn::onnx
