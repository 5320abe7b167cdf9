// Maps files, checks sizes and encodes numbers.
#include "compiler/import/onnx/TensorData.h"

#include "compiler/import/onnx/Limits.h"
#include "compiler/support/Errors.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>

using namespace llvm;

namespace castnn::onnx {

Bytes Bytes::own(std::string contents) {
  auto owner = std::make_shared<const std::string>(std::move(contents));
  return {*owner, owner};
}

Expected<Bytes> Bytes::ofFile(StringRef path) {
  sys::fs::file_status status;
  if (std::error_code code = sys::fs::status(path, status))
    return errorCodeToError(code);
  // Reading a pipe or a device might never end.
  if (!sys::fs::is_regular_file(status))
    return makeError("it is not a regular file");
  std::shared_ptr<MemoryBuffer> buffer = TRY(errorOrToExpected(
      MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false)));
  return Bytes{buffer->getBuffer(), buffer,
               buffer->getBufferKind() == MemoryBuffer::MemoryBuffer_MMap};
}

void Bytes::evict() const {
  size_t page = sys::Process::getPageSizeEstimate();
  size_t skipped = offsetToAlignedAddr(data.data(), Align(page));
  // LLVM has a call for this, but the C library ignores the advice that it gives.
  if (isMapped && data.size() >= skipped + page)
    madvise(const_cast<char *>(data.data()) + skipped, alignDown(data.size() - skipped, page),
            MADV_DONTNEED);
}

Error checkShape(ArrayRef<int64_t> shape) {
  if (std::ssize(shape) > maxRank)
    return makeError("a rank of {0} is past the limit of {1}", shape.size(), maxRank);
  int64_t elements = 1;
  for (int64_t size : shape) {
    if (size < 0)
      return makeError("the shape {0} has a negative size", toString(shape));
    // An empty tensor's other sizes count too, since its strides are their products.
    if (size > maxElements || (elements *= std::max<int64_t>(size, 1)) > maxElements)
      return makeError("the shape {0} is too large: a tensor may have {1} elements",
                       toString(shape), maxElements);
  }
  return Error::success();
}

Expected<int64_t> byteCount(DType dtype, ArrayRef<int64_t> shape) {
  TRY(checkShape(shape));
  return ceilDiv(product(shape) * bitsOf(dtype), 8);
}

void appendBits(std::string &bytes, DType dtype, uint64_t bits) {
  for (int64_t shift = 0; shift < std::clamp<int64_t>(bitsOf(dtype), 8, 64); shift += 8)
    bytes.push_back(static_cast<char>(bits >> shift));
}

std::string packTypedField(std::string bytes, DType dtype) {
  constexpr int64_t bits = 6;
  if (bitsOf(dtype) != bits)
    return bytes;
  std::string packed(ceilDiv(std::ssize(bytes) * bits, 8), '\0');
  for (int64_t bit = 0; bit < std::ssize(bytes) * bits; ++bit) {
    const int value = static_cast<uint8_t>(bytes[bit / bits]) >> bit % bits & 1;
    packed[bit / 8] = static_cast<char>(packed[bit / 8] | value << bit % 8);
  }
  return packed;
}

static const fltSemantics *semanticsOf(DType dtype) {
  switch (dtype) {
  case DType::Float16: return &APFloat::IEEEhalf();
  case DType::BFloat16: return &APFloat::BFloat();
  case DType::Float: return &APFloat::IEEEsingle();
  case DType::Double: return &APFloat::IEEEdouble();
  default: return nullptr;
  }
}

static std::optional<uint64_t> parseBits(DType dtype, StringRef text) {
  // APFloat overruns its stack on a fraction of some 16,000 digits.
  if (std::ssize(text) > maxNumberLength)
    return std::nullopt;
  if (const fltSemantics *semantics = semanticsOf(dtype)) {
    APFloat value(*semantics);
    std::string literal = text.equals_insensitive("infinity") ? "inf" : text.lower();
    if (!expectedToOptional(value.convertFromString(literal, APFloat::rmNearestTiesToEven)))
      return std::nullopt;
    return value.bitcastToAPInt().getZExtValue();
  }
  if (dtype == DType::Bool && (text == "1" || text.equals_insensitive("true")))
    return 1;
  if (dtype == DType::Bool && (text == "0" || text.equals_insensitive("false")))
    return 0;
  if (int64_t value;
      isSigned(dtype) && !text.getAsInteger(10, value) && isIntN(bitsOf(dtype), value))
    return value;
  if (uint64_t value;
      isUnsigned(dtype) && !text.getAsInteger(10, value) && isUIntN(bitsOf(dtype), value))
    return value;
  return std::nullopt;
}

bool appendNumber(std::string &bytes, DType dtype, StringRef text) {
  std::optional<uint64_t> bits = parseBits(dtype, text);
  if (bits)
    appendBits(bytes, dtype, *bits);
  return bits.has_value();
}

std::string toString(ArrayRef<int64_t> sizes) {
  return formatv("[{0:$[, ]}]", make_range(sizes.begin(), sizes.end()));
}

} // namespace castnn::onnx
