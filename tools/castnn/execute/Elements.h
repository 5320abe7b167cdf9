// The elements of a tensor of any type, as numbers and as text.
#pragma once

#include "compiler/import/onnx/TensorData.h"

namespace castnn::cli {

/// Such as `float[1, 3, 224, 224]`.
std::string describeTensor(onnx::DType dtype, llvm::ArrayRef<int64_t> shape);

/// The bits of one element, counted in row-major order.
uint64_t elementBits(const onnx::TensorData &tensor, int64_t position);
double elementValue(const onnx::TensorData &tensor, int64_t position);
/// The bits of the float that is nearest to `value`, or of the integer that equals it.
uint64_t bitsOfValue(onnx::DType dtype, double value);
std::string describeElement(const onnx::TensorData &tensor, int64_t position);

/// The same values in a type that NumPy has: float for its missing floats, int8 for integers of
/// less than a byte.
onnx::TensorData widenForNumPy(const onnx::TensorData &tensor);

} // namespace castnn::cli
