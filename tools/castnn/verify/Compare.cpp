// Decides whether a result agrees with the expected one.
#include "tools/castnn/verify/Compare.h"

#include "tools/castnn/execute/Elements.h"
#include "tools/castnn/verify/Values.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

namespace castnn::cli {

/// The rounding error of a sum follows the size of its terms, and not that of its result, so an
/// element near zero is judged by its neighbours.
static double rootMeanSquare(const onnx::TensorData &tensor) {
  long double sum = 0;
  int64_t count = product(tensor.shape);
  Values values(tensor);
  for (int64_t i = 0; i < count; ++i)
    if (double value = values[i]; std::isfinite(value))
      sum += static_cast<long double>(value) * value;
  return static_cast<double>(std::sqrt(sum / std::max<int64_t>(count, 1)));
}

static double errorOf(double got, double expected, double typical) {
  if (got == expected || (std::isnan(got) && std::isnan(expected)))
    return 0;
  if (!std::isfinite(got) || !std::isfinite(expected))
    return INFINITY;
  double scale = std::abs(expected) + typical;
  return std::abs(got - expected) / (scale > 0 ? scale : 1);
}

static Shape indexOf(int64_t position, llvm::ArrayRef<int64_t> shape) {
  Shape index = denseStrides(shape);
  for (auto [entry, size] : llvm::zip_equal(index, shape))
    entry = position / entry % size;
  return index;
}

double usualTolerance(onnx::DType dtype) {
  return onnx::isFloat(dtype) && onnx::bitsOf(dtype) < 32 ? 2e-2 : 1e-3;
}

Comparison compare(const onnx::TensorData &got, const onnx::TensorData &expected,
                   double tolerance) {
  if (got.dtype != expected.dtype || got.shape != expected.shape)
    return {INFINITY, "it is " + describeTensor(got.dtype, got.shape) + ", and should be " +
                          describeTensor(expected.dtype, expected.shape)};

  const bool isFloat = onnx::isFloat(got.dtype);
  const double typical = rootMeanSquare(expected);
  const int64_t count = product(got.shape);
  Comparison result;
  int64_t worst = 0, wrong = 0;
  Values gotValues(got), expectedValues(expected);
  for (int64_t i = 0; i < count; ++i) {
    const double error = errorOf(gotValues[i], expectedValues[i], typical);
    const bool differs =
        isFloat ? error > tolerance : elementBits(got, i) != elementBits(expected, i);
    // Two large integers that differ may be one double.
    if (differs && (wrong++ == 0 || error > result.error))
      worst = i;
    result.error = std::max(result.error, error);
  }
  if (wrong > 0)
    result.mismatch =
        llvm::formatv("{0} of {1} elements differ; at {2} it is {3}, and should be {4}", wrong,
                      count, onnx::toString(indexOf(worst, got.shape)), describeElement(got, worst),
                      describeElement(expected, worst));
  return result;
}

} // namespace castnn::cli
