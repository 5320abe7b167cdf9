#include "compiler/import/ml/SupportVectors.h"

#include "compiler/support/Counts.h"

namespace castnn::onnx {

/// Bounds the memory that the kernel's values take, whatever the number of vectors.
constexpr int64_t mostVectorsAtOnce = 4096;
/// |x - v|^2 as |x|^2 + |v|^2 - 2xv is a GEMM, but the terms cancel. While gamma |v|^2 stays below
/// this, the kernel loses no more than about 1e-5 by that.
constexpr double mostCancelledExponent = 32;

Expected<SupportVectors> SupportVectors::read(Node &node, int64_t count) {
  SupportVectors self(node);
  self.kernel = TRY(node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
  if (!node.reals("kernel_params").empty()) {
    Reals parameters = TRY(realsOf(node, "kernel_params", 3));
    self.gamma = parameters[0];
    self.coef0 = parameters[1];
    self.degree = parameters[2];
  }
  self.vectors = TRY(realsOf(node, "support_vectors"));
  if (self.vectors.empty() || std::ssize(self.vectors) % count != 0)
    return makeError("'support_vectors' has {0} values, which are not {1} equal vectors",
                     self.vectors.size(), count);
  Tensor x = TRY(featureRows(node));
  self.rows = TRY(node.conform(x, "the input", {x.size(0), std::ssize(self.vectors) / count}));
  if (self.kernel == "RBF" && self.gamma > 0)
    self.centerOnVectors();
  return self;
}

/// Moves the origin to the vectors' mean, if that makes a GEMM accurate enough.
void SupportVectors::centerOnVectors() {
  Reals mean(features());
  for (auto [position, value] : llvm::enumerate(vectors))
    mean[position % features()] += value / real(vectorCount());
  Reals centered = vectors;
  Reals squares(vectorCount());
  for (auto [position, value] : llvm::enumerate(centered)) {
    value -= static_cast<float>(mean[position % features()]);
    squares[position / features()] += value * value;
  }
  if (!llvm::all_of(squares,
                    [&](double square) { return gamma * square <= mostCancelledExponent; }))
    return;
  vectors = std::move(centered);
  vectorSquares = std::move(squares);

  // The kernel is 0 long before this distance, and an infinity would cancel to NaN.
  double far = 100 / std::sqrt(gamma);
  Tensor origin = node->floatConstant(DType::Float, features(), mean);
  rows = node->map(DType::Float, rows.sizes(), [&](ElementBuilder &b) {
    Val feature = rows.read(b);
    return min(max(feature - origin.read(b), -far), far);
  });
  rowSquares = node->reduceAxes(rows, 1, /*keep=*/true, graph::Combiner::Sum,
                                [](ElementBuilder &, Val x, auto) { return x * x; });
}

Tensor SupportVectors::radialByDifferences(const Tensor &columns) {
  return node->reduce(
      DType::Float, {rows.size(0), columns.size(1)}, graph::Combiner::Sum, {features()},
      [&](ElementBuilder &b) {
        Val feature = rows.read(b, {b.index(0), b.index(2)});
        Val difference = feature - columns.read(b, {b.index(2), b.index(1)});
        return difference * difference;
      },
      [&](ElementBuilder &, Val square) { return exp(square * -gamma); });
}

Expected<Tensor> SupportVectors::kernelMatrix(int64_t first, int64_t count) {
  TRY(checkShape({rows.dim(0), count}));
  Reals transposed;
  for (int64_t feature = 0; feature < features(); ++feature)
    for (int64_t vector = first; vector < first + count; ++vector)
      transposed.push_back(vectors[vector * features() + feature]);
  Tensor columns = node->floatConstant(DType::Float, {features(), count}, transposed);
  if (kernel != "RBF")
    return node->matmul(rows, columns, [&](ElementBuilder &, Val dot) {
      Val argument = dot * gamma + coef0;
      return kernel == "POLY" ? pow(argument, degree) : tanh(argument);
    });
  if (!rowSquares)
    return radialByDifferences(columns);
  Tensor squares =
      node->floatConstant(DType::Float, count, ArrayRef(vectorSquares).slice(first, count));
  return node->matmul(rows, columns, [&](ElementBuilder &b, Val dot) {
    Val ofRow = rowSquares.read(b);
    return exp((dot + dot - (ofRow + squares.read(b))) * gamma);
  });
}

/// The vectors of a linear kernel add up to one for each sum.
Expected<Tensor> SupportVectors::linearSums(int64_t first, int64_t count,
                                            ArrayRef<double> coefficients) {
  int64_t sums = std::ssize(coefficients) / vectorCount();
  Reals weights(sums * features());
  for (int64_t sum = 0; sum < sums; ++sum)
    for (int64_t vector = first; vector < first + count; ++vector)
      for (int64_t feature = 0; feature < features(); ++feature)
        weights[sum * features() + feature] +=
            coefficients[sum * vectorCount() + vector] * vectors[vector * features() + feature];
  return linearScores(*node, rows, weights, Reals(sums));
}

Expected<Tensor> SupportVectors::weightedSums(int64_t first, int64_t count,
                                              ArrayRef<double> coefficients) {
  if (kernel == "LINEAR" || count == 0)
    return linearSums(first, count, coefficients);
  int64_t sums = std::ssize(coefficients) / vectorCount();
  Tensor total;
  for (int64_t begin = first; begin < first + count; begin += mostVectorsAtOnce) {
    int64_t length = std::min(mostVectorsAtOnce, first + count - begin);
    Reals own;
    for (int64_t sum = 0; sum < sums; ++sum)
      llvm::append_range(own, coefficients.slice(sum * vectorCount() + begin, length));
    Tensor weights =
        node->transpose(node->floatConstant(DType::Float, {sums, length}, own), {1, 0});
    total = TRY(
        node->matmul(TRY(kernelMatrix(begin, length)), weights, [&](ElementBuilder &b, Val sum) {
          return total ? sum + total.read(b) : sum;
        }));
  }
  return total;
}

} // namespace castnn::onnx
