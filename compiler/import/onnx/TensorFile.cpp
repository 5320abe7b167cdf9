// Reads tensor files, and writes NumPy's.
#include "compiler/import/onnx/TensorFile.h"

#include "compiler/import/onnx/ForeignFiles.h"
#include "compiler/import/onnx/NpyStrings.h"
#include "compiler/import/onnx/StringData.h"
#include "compiler/import/onnx/TensorLoader.h"
#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace castnn::onnx {

static constexpr StringLiteral npyMagic = "\x93NUMPY";

static constexpr std::pair<StringLiteral, DType> npyTypes[] = {
    {"b1", DType::Bool},   {"i1", DType::Int8},    {"i2", DType::Int16},  {"i4", DType::Int32},
    {"i8", DType::Int64},  {"u1", DType::UInt8},   {"u2", DType::UInt16}, {"u4", DType::UInt32},
    {"u8", DType::UInt64}, {"f2", DType::Float16}, {"f4", DType::Float},  {"f8", DType::Double}};

/// What follows `key` in the header, which is a Python dictionary.
static StringRef valueOf(StringRef header, StringRef key) {
  return header.split(key).second.split(':').second.ltrim();
}

static Expected<Shape> parseShape(StringRef text) {
  if (!text.consume_front("(") || !text.contains(')'))
    return makeError("the .npy header has no shape");
  Shape shape;
  for (StringRef size : split(text.split(')').first, ','))
    if (!size.trim().empty() && size.trim().getAsInteger(10, shape.emplace_back()))
      return makeError("the .npy header has a size that is no number");
  return shape;
}

/// The elements in row-major order and little-endian.
static std::string reorder(const TensorData &tensor, bool isColumnMajor, bool isBigEndian) {
  int64_t width = bitsOf(tensor.dtype) / 8;
  Shape strides = denseStrides(tensor.shape);
  std::string bytes(tensor.bytes.data.size(), '\0');
  for (int64_t from = 0, count = product(tensor.shape); from < count; ++from) {
    int64_t to = isColumnMajor ? 0 : from;
    for (int64_t dim = 0, rest = from; isColumnMajor && rest > 0; rest /= tensor.shape[dim++])
      to += rest % tensor.shape[dim] * strides[dim];
    for (int64_t byte = 0; byte < width; ++byte)
      bytes[to * width + (isBigEndian ? width - 1 - byte : byte)] =
          tensor.bytes.data[from * width + byte];
  }
  return bytes;
}

static Expected<TensorData> parseStrings(StringRef type, const Shape &shape, StringRef data,
                                         bool isColumnMajor) {
  TRY(checkShape(shape));
  const std::vector<std::string> stored = TRY(decodeNpyStrings(type, data, product(shape)));
  std::string numbers;
  for (size_t number = 0; number < stored.size(); ++number)
    appendBits(numbers, DType::UInt32, number);
  numbers = reorder({DType::UInt32, shape, {numbers}}, isColumnMajor, /*isBigEndian=*/false);
  std::vector<StringRef> strings;
  for (size_t at = 0; at < numbers.size(); at += sizeof(uint32_t))
    strings.emplace_back(stored[support::endian::read32le(&numbers[at])]);
  return stringTensor(shape, strings);
}

Expected<TensorData> parseNpy(const Bytes &file) {
  StringRef rest = file.data;
  if (!rest.consume_front(npyMagic) || rest.size() < 6 || rest[0] < 1 || rest[0] > 3)
    return makeError("this is no .npy file of version 1 to 3");
  bool isShort = rest[0] == 1;
  size_t length = isShort ? support::endian::read16le(rest.data() + 2)
                          : support::endian::read32le(rest.data() + 2);
  rest = rest.drop_front(isShort ? 4 : 6);
  if (length > rest.size())
    return makeError("the .npy header is cut short");
  StringRef header = rest.take_front(length);

  TensorData tensor;
  StringRef type =
      valueOf(header, "descr").substr(1).take_until([](char c) { return c == '\'' || c == '"'; });
  bool isColumnMajor = valueOf(header, "fortran_order").starts_with("True");
  if (type == "|O")
    return makeError("the NumPy type '|O' is a pickle of Python's objects; for strings, save "
                     "array.astype(str)");
  if (type.contains('U') || type.contains('S'))
    return parseStrings(type, TRY(parseShape(valueOf(header, "shape"))), rest.drop_front(length),
                        isColumnMajor);
  for (auto [code, dtype] : npyTypes)
    if (type.ltrim("<>|=") == code)
      tensor.dtype = dtype;
  if (tensor.dtype == DType::Undefined)
    return makeError("the NumPy type '{0}' is not supported", type.take_front(16));
  tensor.shape = TRY(parseShape(valueOf(header, "shape")));
  tensor.bytes = file.part(rest.drop_front(length));
  int64_t size = TRY(byteCount(tensor.dtype, tensor.shape));
  if (std::ssize(tensor.bytes.data) != size)
    return makeError("the file holds {0} bytes of data, but {1}{2} takes {3}",
                     tensor.bytes.data.size(), nameOf(tensor.dtype), toString(tensor.shape), size);

  if (isColumnMajor || type.starts_with(">"))
    tensor.bytes = Bytes::own(reorder(tensor, isColumnMajor, type.starts_with(">")));
  return tensor;
}

static Expected<TensorData> readContents(const Bytes &file, StringRef path) {
  if (file.data.empty())
    return makeError("the file is empty");
  if (file.data.starts_with(npyMagic) || path.ends_with(".npy"))
    return parseNpy(file);
  return TensorLoader(path).load(
      TRY(errorAt("it is no .npy file, and no TensorProto", decodeTensor(file))));
}

Expected<TensorData> readTensorFile(StringRef path) {
  const Bytes file = TRY(errorAt(path, Bytes::ofFile(path)));
  Expected<TensorData> tensor = readContents(file, path);
  if (tensor || file.data.starts_with(npyMagic))
    return errorAt(path, std::move(tensor));
  return errorAt(path, explainUnreadTensor(file.data, tensor.takeError()));
}

static Expected<NpyElements> encodeElements(const TensorData &tensor) {
  if (tensor.dtype == DType::String)
    return encodeNpyStrings(stringsOf(tensor));
  const auto *type = find_if(npyTypes, [&](auto entry) { return entry.second == tensor.dtype; });
  if (type == std::end(npyTypes))
    return makeError("NumPy has no type {0}", nameOf(tensor.dtype));
  return NpyElements{"<" + type->first.str(), tensor.bytes.data.str()};
}

Expected<std::string> encodeNpy(const TensorData &tensor) {
  const NpyElements elements = TRY(encodeElements(tensor));
  std::string header = "{'descr': '" + elements.type + "', 'fortran_order': False, 'shape': (";
  for (int64_t size : tensor.shape)
    header += std::to_string(size) + ",";
  header += ")}";

  // The data starts at a multiple of 64 bytes.
  std::string file = npyMagic.str() + '\1' + '\0';
  int64_t start = std::ssize(file) + 2;
  header.resize(roundUp(start + std::ssize(header) + 1, 64) - start - 1, ' ');
  appendBits(file, DType::UInt16, header.size() + 1);
  return file + header + '\n' + elements.data;
}

} // namespace castnn::onnx
