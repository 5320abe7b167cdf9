// Follows a model's shape arithmetic, and writes its results as functions of the inputs' sizes.
#pragma once

#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

struct SymbolicValue {
  SizeExpr value;
  /// The conditions of the guards on the way, each 0 or 1. The value holds where all of them do.
  SizeExprs guards;
};

/// What becomes of an integer that the data decides, or arithmetic that a `SizeExpr` cannot hold.
enum class Data : uint8_t {
  /// There is no result.
  Refused,
  /// It is a `DataSymbols::unknown`, which may cancel.
  Unknown,
  /// The same, but a data symbol replaces what it was computed from.
  Replaced,
};

/// The element `at` of an integer or bool tensor. It may name symbols that are not in scope.
std::optional<SymbolicValue> symbolicValueOf(BuildState &state, mlir::Value tensor,
                                             ArrayRef<int64_t> at, Data data);

} // namespace castnn::onnx
