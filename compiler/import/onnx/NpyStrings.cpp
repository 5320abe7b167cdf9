#include "compiler/import/onnx/NpyStrings.h"

#include "compiler/support/Errors.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace castnn::onnx {

constexpr size_t codePointBytes = sizeof(UTF32);

static Expected<std::string> toUtf8(StringRef codePoints, endianness order) {
  std::string text;
  for (size_t at = 0; at < codePoints.size(); at += codePointBytes) {
    const uint32_t codePoint = support::endian::read32(codePoints.data() + at, order);
    char bytes[UNI_MAX_UTF8_BYTES_PER_CODE_POINT];
    char *end = bytes;
    if (!ConvertCodePointToUTF8(codePoint, end))
      return makeError("a string holds {0:x}, which is no character of Unicode", codePoint);
    text.append(bytes, end);
  }
  return text;
}

Expected<std::vector<std::string>> decodeNpyStrings(StringRef type, StringRef data, int64_t count) {
  const endianness order = type.starts_with(">") ? endianness::big : endianness::little;
  const bool isUnicode = type.contains('U');
  uint32_t length = 0;
  if (type.ltrim("<>|=US").getAsInteger(10, length) || length == 0)
    return makeError("the NumPy type '{0}' is not supported", type.take_front(16));
  const size_t width = length * (isUnicode ? codePointBytes : 1);
  if (data.size() % width != 0 || static_cast<int64_t>(data.size() / width) != count)
    return makeError("the file holds {0} bytes of data, but needs {1} strings of {2}", data.size(),
                     count, width);
  std::vector<std::string> strings;
  for (size_t at = 0; at < data.size(); at += width) {
    const StringRef element = data.substr(at, width);
    const std::string text = isUnicode ? TRY(toUtf8(element, order)) : element.str();
    strings.push_back(StringRef(text).rtrim('\0').str());
  }
  return strings;
}

NpyElements encodeNpyStrings(ArrayRef<StringRef> strings) {
  std::vector<std::string> elements;
  bool isUnicode = true;
  for (StringRef text : strings) {
    std::vector<UTF32> codePoints(text.size() + 1);
    char *const start = reinterpret_cast<char *>(codePoints.data());
    char *end = start;
    const UTF8 *wrong = nullptr;
    isUnicode &= ConvertUTF8toWide(codePointBytes, text, end, wrong);
    elements.emplace_back(start, end);
  }
  if (!isUnicode)
    elements.assign(strings.begin(), strings.end());
  const size_t unit = isUnicode ? codePointBytes : 1;
  size_t width = unit;
  for (const std::string &element : elements)
    width = std::max(width, element.size());
  NpyElements encoded{(isUnicode ? "<U" : "|S") + std::to_string(width / unit)};
  for (const std::string &element : elements)
    encoded.data += element + std::string(width - element.size(), '\0');
  return encoded;
}

} // namespace castnn::onnx
