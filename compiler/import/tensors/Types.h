// How ONNX's element types are stored, computed and converted in IR.
#pragma once

#include "compiler/import/tensors/Tensor.h"

namespace castnn::onnx {

/// Fails for a type that castnn cannot compute with; the rest of this file needs one that it can.
Error checkSupported(DType dtype);

/// The type of an element in the model's inputs, outputs and weights; `i8` for a low-bit type.
mlir::Type storedType(mlir::MLIRContext *context, DType dtype);
/// Its type everywhere between: the same, except that floats of fewer bits are `f32`.
mlir::Type computedType(mlir::MLIRContext *context, DType dtype);

/// Cast's `saturate` and `round_mode`, which concern only the 8-bit floats.
struct MinifloatRounding {
  bool saturates = true;
  StringRef direction = "up";
};

/// ONNX's Cast, from and to a computed type. It rounds to the precision of `to`. A float that is
/// too large for a 32-bit or 64-bit integer saturates, and NaN becomes 0.
Val castElement(Val element, DType to, MinifloatRounding rounding = {});
/// A float as the integer type `to`, or as the nearer end of its range.
Val saturate(Val element, DType to);

/// Between the two types of an element, without rounding.
Val storedToComputed(Val element, DType dtype);
Val computedToStored(Val element, DType dtype);

} // namespace castnn::onnx
