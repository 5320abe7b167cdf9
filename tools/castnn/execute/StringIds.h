// Strings as numbers, for the evaluator and other code that needs elements of one size.
#pragma once

#include "compiler/import/onnx/StringData.h"
#include "compiler/import/tensors/StringDictionary.h"
#include "tools/castnn/execute/Elements.h"

namespace castnn::cli {

/// Both functions give back a tensor of numbers as it is. A tensor of ids keeps the type `String`.
class StringIds {
public:
  /// The `known` strings keep their positions as ids. Others are negative, as in a bundle.
  explicit StringIds(llvm::ArrayRef<llvm::StringRef> known = {}) {
    for (llvm::StringRef text : known)
      dictionary.idOf(text);
    knownCount = std::ssize(dictionary.all());
  }

  onnx::TensorData encode(const onnx::TensorData &tensor) {
    if (tensor.dtype != onnx::DType::String)
      return tensor;
    std::string ids;
    for (llvm::StringRef text : onnx::stringsOf(tensor)) {
      const int64_t number = dictionary.idOf(text);
      onnx::appendBits(ids, tensor.dtype, number < knownCount ? number : knownCount - 1 - number);
    }
    return {tensor.dtype, tensor.shape, onnx::Bytes::own(std::move(ids))};
  }

  onnx::TensorData decode(const onnx::TensorData &ids) const {
    if (ids.dtype != onnx::DType::String)
      return ids;
    std::vector<llvm::StringRef> strings;
    for (int64_t position = 0; position < product(ids.shape); ++position) {
      const auto id = static_cast<int32_t>(elementBits(ids, position));
      strings.push_back(dictionary.all()[id >= 0 ? id : knownCount - 1 - id]);
    }
    return onnx::stringTensor(ids.shape, strings);
  }

private:
  onnx::StringDictionary dictionary;
  int64_t knownCount;
};

} // namespace castnn::cli
