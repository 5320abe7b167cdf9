#include "compiler/import/onnx/StringData.h"

#include "llvm/Support/Endian.h"

using namespace llvm;

namespace castnn::onnx {

void appendString(std::string &bytes, StringRef text) {
  appendBits(bytes, DType::UInt32, text.size());
  bytes += text;
}

TensorData stringTensor(ArrayRef<int64_t> shape, ArrayRef<StringRef> strings) {
  std::string bytes;
  for (StringRef text : strings)
    appendString(bytes, text);
  return {DType::String, Shape(shape), Bytes::own(std::move(bytes))};
}

std::vector<StringRef> stringsOf(const TensorData &tensor) {
  std::vector<StringRef> strings;
  for (StringRef rest = tensor.bytes.data; rest.size() >= sizeof(uint32_t);) {
    size_t length = support::endian::read32le(rest.data());
    rest = rest.drop_front(sizeof(uint32_t));
    if (length > rest.size())
      break;
    strings.push_back(rest.take_front(length));
    rest = rest.drop_front(length);
  }
  return strings;
}

} // namespace castnn::onnx
