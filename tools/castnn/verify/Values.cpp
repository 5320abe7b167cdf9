#include "tools/castnn/verify/Values.h"

#include "tools/castnn/execute/Elements.h"

#include "llvm/Support/Endian.h"

#include <bit>

namespace castnn::cli {

static std::vector<double> allValuesOf(onnx::DType dtype) {
  std::vector<double> values(1 << 16);
  for (auto [bits, value] : llvm::enumerate(values)) {
    std::string bytes;
    onnx::appendBits(bytes, dtype, bits);
    value = elementValue({dtype, {}, {bytes}}, 0);
  }
  return values;
}

llvm::ArrayRef<double> Values::blockAt(int64_t first) {
  using namespace llvm::support::endian;
  const int64_t end = std::min(first + blockLength, product(tensor.shape));
  if (table.empty() && onnx::bitsOf(tensor.dtype) == 16 && first > UINT16_MAX)
    table = allValuesOf(tensor.dtype);
  const char *bytes = tensor.bytes.data.data();
  auto fill = [&](auto valueAt) {
    for (int64_t at = first; at < end; ++at)
      block[at - first] = valueAt(at);
  };
  if (tensor.dtype == onnx::DType::Float)
    fill([&](int64_t at) { return std::bit_cast<float>(read32le(bytes + 4 * at)); });
  else if (!table.empty())
    fill([&](int64_t at) { return table[read16le(bytes + 2 * at)]; });
  else
    fill([&](int64_t at) { return elementValue(tensor, at); });
  return llvm::ArrayRef(block).take_front(end - first);
}

} // namespace castnn::cli
