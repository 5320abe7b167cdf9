// Strings in a `TensorData`. ONNX has no `raw_data` for them, so here each is its length, in four
// bytes, and then its own bytes.
#pragma once

#include "compiler/import/onnx/TensorData.h"

#include <vector>

namespace castnn::onnx {

void appendString(std::string &bytes, llvm::StringRef text);
TensorData stringTensor(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<llvm::StringRef> strings);

/// They point into `tensor`, and end before one that is cut short.
std::vector<llvm::StringRef> stringsOf(const TensorData &tensor);

} // namespace castnn::onnx
