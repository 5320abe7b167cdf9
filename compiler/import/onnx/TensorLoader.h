// Turns stored tensors into their elements: checked, dense, and read from side files.
#pragma once

#include "compiler/import/onnx/Model.h"

namespace castnn::onnx {

/// Gives the elements of the tensors that one file holds or refers to.
class TensorLoader {
public:
  explicit TensorLoader(llvm::StringRef path) : path(path) {}

  llvm::Expected<TensorData> load(const StoredTensor &tensor);

private:
  llvm::Expected<Bytes> openSideFile(const std::string &location);
  llvm::Expected<Bytes> externalBytes(const StoredTensor &tensor, int64_t size);
  llvm::Expected<TensorData> densify(const StoredTensor &tensor, const TensorData &values);

  std::string path;
  std::map<std::string, Bytes> sideFiles;
};

} // namespace castnn::onnx
