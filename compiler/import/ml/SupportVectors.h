// The kernel function of a support vector machine, between rows of features and its vectors.
#pragma once

#include "compiler/import/ml/Parameters.h"

namespace castnn::onnx {

class SupportVectors {
public:
  /// From the node's input and attributes.
  static Expected<SupportVectors> read(Node &node, int64_t count);

  /// Weighted sums of the kernel over `count` vectors from `first` on: rows x sums. `coefficients`
  /// has a row for each sum, with a weight for each of all the vectors.
  Expected<Tensor> weightedSums(int64_t first, int64_t count, ArrayRef<double> coefficients);

private:
  explicit SupportVectors(Node &node) : node(&node) {}

  int64_t features() const { return rows.dim(1); }
  int64_t vectorCount() const { return std::ssize(vectors) / features(); }
  void centerOnVectors();
  Expected<Tensor> kernelMatrix(int64_t first, int64_t count);
  Tensor radialByDifferences(const Tensor &columns);
  Expected<Tensor> linearSums(int64_t first, int64_t count, ArrayRef<double> coefficients);

  Node *node;
  Tensor rows;
  Reals vectors;
  StringRef kernel;
  double gamma = 0;
  double coef0 = 0;
  double degree = 0;
  /// Of each row and each vector, if the radial kernel is a GEMM.
  Tensor rowSquares;
  Reals vectorSquares;
};

} // namespace castnn::onnx
