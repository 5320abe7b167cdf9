// The values that a user gives for an input, in the input's own type. Free of MLIR.
#pragma once

#include "compiler/import/onnx/Model.h"

namespace castnn::onnx {

/// NumPy makes float64 and int64 unless told otherwise. So the first is rounded to any float type,
/// and the second becomes any integer type; a value out of range is an error. Any other tensor
/// comes back as it is.
llvm::Expected<TensorData> fromNumPyDefault(const TensorData &tensor, DType wanted);

/// The value of `--const`: a number, a list of numbers, or the path of a tensor file.
llvm::Expected<TensorData> readConstant(const ValueInfo &input, llvm::StringRef text);

} // namespace castnn::onnx
