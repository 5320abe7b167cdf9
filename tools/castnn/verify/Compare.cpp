// Decides whether a result agrees with the expected one.
#include "tools/castnn/verify/Compare.h"

#include "tools/castnn/execute/Elements.h"
#include "tools/castnn/execute/StringIds.h"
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
  auto addBlock = [&](llvm::ArrayRef<double> block, auto part) {
    for (decltype(part) value : block)
      part += std::isfinite(value) ? value * value : 0;
    sum += part;
  };
  // Only the squares of doubles can overflow a double.
  for (int64_t first = 0; first < count; first += Values::blockLength) {
    if (tensor.dtype == onnx::DType::Double)
      addBlock(values.blockAt(first), 0.0L);
    else
      addBlock(values.blockAt(first), 0.0);
  }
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

/// Raises `largest` to the errors of a block, and gives true, if all are finite and allowed.
static bool agreeClosely(llvm::ArrayRef<double> got, llvm::ArrayRef<double> expected,
                         double typical, double tolerance, double &largest) {
  double own = largest;
  for (size_t i = 0; i < got.size(); ++i) {
    const double error = std::abs(got[i] - expected[i]) / (std::abs(expected[i]) + typical);
    if (!(error <= tolerance))
      return false;
    own = std::max(own, error);
  }
  largest = own;
  return true;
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
  StringIds ids;
  const onnx::TensorData gotNumbers = ids.encode(got), expectedNumbers = ids.encode(expected);
  Values gotValues(gotNumbers), expectedValues(expectedNumbers);
  for (int64_t first = 0; first < count; first += Values::blockLength) {
    const llvm::ArrayRef<double> ours = gotValues.blockAt(first);
    const llvm::ArrayRef<double> theirs = expectedValues.blockAt(first);
    if (isFloat && agreeClosely(ours, theirs, typical, tolerance, result.error))
      continue;
    for (int64_t i = first; i < first + std::ssize(ours); ++i) {
      const double error = errorOf(ours[i - first], theirs[i - first], typical);
      const bool differs = isFloat ? error > tolerance
                                   : elementBits(gotNumbers, i) != elementBits(expectedNumbers, i);
      // Two large integers that differ may be one double.
      if (differs && (wrong++ == 0 || error > result.error))
        worst = i;
      result.error = std::max(result.error, error);
    }
  }
  if (got.dtype == onnx::DType::String) // How far apart two ids are means nothing.
    result.error = wrong > 0 ? 1 : 0;
  if (wrong > 0)
    result.mismatch =
        llvm::formatv("{0} of {1} elements differ; at {2} it is {3}, and should be {4}", wrong,
                      count, onnx::toString(indexOf(worst, got.shape)), describeElement(got, worst),
                      describeElement(expected, worst));
  return result;
}

} // namespace castnn::cli
