// Reads the elements of large tensors as numbers, a block at a time.
#pragma once

#include "compiler/import/onnx/TensorData.h"

#include <array>
#include <vector>

namespace castnn::cli {

class Values {
public:
  static constexpr int64_t blockLength = 1024;

  explicit Values(const onnx::TensorData &tensor) : tensor(tensor) {}

  /// What `elementValue` gives for a block from `first` on. It lasts until the next call.
  llvm::ArrayRef<double> blockAt(int64_t first);

private:
  const onnx::TensorData &tensor;
  std::array<double, blockLength> block;
  /// The value of each bit pattern of a short type, once that is worth it.
  std::vector<double> table;
};

} // namespace castnn::cli
