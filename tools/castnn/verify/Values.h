// Reads the elements of large tensors as numbers, a block at a time.
#pragma once

#include "compiler/import/onnx/TensorData.h"

#include <array>
#include <vector>

namespace castnn::cli {

/// Gives what `elementValue` does, and is much faster for positions that rise.
class Values {
public:
  explicit Values(const onnx::TensorData &tensor) : tensor(tensor) {}

  double operator[](int64_t position) {
    if (position < first || position >= end)
      readBlock(position);
    return block[position - first];
  }

private:
  void readBlock(int64_t position);

  const onnx::TensorData &tensor;
  int64_t first = 0;
  int64_t end = 0;
  std::array<double, 1024> block;
  /// The value of each bit pattern of a short type, once that is worth it.
  std::vector<double> table;
};

} // namespace castnn::cli
