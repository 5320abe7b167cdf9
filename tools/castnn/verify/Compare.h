// Decides whether a result agrees with the expected one.
#pragma once

#include "compiler/import/onnx/TensorData.h"

namespace castnn::cli {

struct Comparison {
  /// The largest difference of two elements, over the sum of the expected one's magnitude and its
  /// tensor's root mean square. Infinite where types, shapes or non-finite values differ.
  double error = 0;
  /// Empty if the tensors agree; else where and how they differ.
  std::string mismatch;
};

/// The error that a float of this type may have, unless the user says otherwise.
double usualTolerance(onnx::DType dtype);

/// `tolerance` is for floats; integers must be equal.
Comparison compare(const onnx::TensorData &got, const onnx::TensorData &expected, double tolerance);

} // namespace castnn::cli
