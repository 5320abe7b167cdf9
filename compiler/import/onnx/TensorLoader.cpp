// Checks stored tensors, and finds their elements in side files that stay by the model.
#include "compiler/import/onnx/TensorLoader.h"

#include "compiler/import/onnx/Limits.h"
#include "compiler/import/onnx/StringData.h"
#include "compiler/support/Errors.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace castnn::onnx {

static Expected<std::string> realPath(const Twine &path) {
  SmallString<256> resolved;
  if (std::error_code code = sys::fs::real_path(path, resolved))
    return errorCodeToError(code);
  return resolved.str().str();
}

static bool isInside(StringRef file, StringRef folder) {
  return file.consume_front(folder) && (folder.ends_with("/") || file.starts_with("/"));
}

Expected<Bytes> TensorLoader::openSideFile(const std::string &location) {
  if (auto known = sideFiles.find(location); known != sideFiles.end())
    return known->second;
  if (location.empty() || StringRef(location).contains('\0'))
    return makeError("that is no file name");
  if (sys::path::is_absolute(location) ||
      is_contained(make_range(sys::path::begin(location), sys::path::end(location)), ".."))
    return makeError("external data must be inside the model's folder");

  StringRef parent = sys::path::parent_path(path);
  std::string folder = TRY(realPath(parent.empty() ? "." : parent));
  Expected<std::string> file = realPath(folder + "/" + location);
  if (!file)
    return makeError("{0}; copy it to the model's folder", llvm::toString(file.takeError()));
  // In a Hugging Face cache the model and its data are links into one folder of blobs.
  std::string model = TRY(realPath(path));
  if (!isInside(*file, folder) && sys::path::parent_path(*file) != sys::path::parent_path(model))
    return makeError("it is a link that leaves the model's folder");
  Bytes bytes = TRY(Bytes::ofFile(*file));
  return sideFiles[location] = bytes;
}

Expected<Bytes> TensorLoader::externalBytes(const StoredTensor &tensor, int64_t size) {
  std::map<std::string, std::string> entries = tensor.external;
  std::string place = "side file '" + entries["location"] + "'";
  Bytes bytes = TRY(errorAt(place, openSideFile(entries["location"])));
  uint64_t offset = 0;
  uint64_t length = size;
  for (auto [key, number] : {std::pair{"offset", &offset}, std::pair{"length", &length}})
    if (entries.contains(key) && StringRef(entries[key]).getAsInteger(10, *number))
      return makeError("{0}: the {1} '{2}' is no number of bytes", place, key, entries[key]);
  if (offset > bytes.data.size() || length > bytes.data.size() - offset)
    return makeError("{0} is cut short: it has {1} bytes, and {2} are needed from offset {3}",
                     place, bytes.data.size(), length, offset);
  // Some writers give a length of zero for "as much as the shape needs".
  bytes.data = bytes.data.substr(offset, length == 0 ? size : length);
  return bytes;
}

Expected<TensorData> TensorLoader::densify(const StoredTensor &tensor, const TensorData &values) {
  const Shape &shape = tensor.sparseShape;
  int64_t size = TRY(byteCount(values.dtype, shape));
  if (product(shape) > maxFoldedElements)
    return makeError("a sparse tensor may have {0} elements", maxFoldedElements);
  TensorData indices = TRY(load(*tensor.sparseIndices));
  // An index is a position in the flattened tensor, or a row of coordinates.
  Shape extents = indices.shape.size() == 1 ? Shape{product(shape)} : shape;
  int64_t count = product(values.shape);
  int64_t width = bitsOf(values.dtype) / 8;
  if (indices.dtype != DType::Int64 || product(indices.shape) != count * std::ssize(extents) ||
      width == 0)
    return makeError("its sparse indices do not match its values");

  std::string dense(size, '\0');
  const char *next = indices.bytes.data.data();
  for (int64_t value = 0; value < count; ++value) {
    int64_t position = 0;
    for (int64_t extent : extents) {
      auto index = support::endian::readNext<int64_t, endianness::little>(next);
      if (index < 0 || index >= extent)
        return makeError("the sparse index {0} is out of range", index);
      position = position * extent + index;
    }
    dense.replace(position * width, width, values.bytes.data.substr(value * width, width));
  }
  return TensorData{values.dtype, shape, Bytes::own(std::move(dense))};
}

Expected<TensorData> TensorLoader::load(const StoredTensor &tensor) {
  TensorData data = tensor.data;
  if (bitsOf(data.dtype) == 0)
    return makeError("the type {0} is not supported", nameOf(data.dtype));
  int64_t size = TRY(byteCount(data.dtype, data.shape));
  if (data.dtype == DType::String) {
    if (tensor.sparseIndices || !tensor.external.empty())
      return makeError("strings can be neither sparse nor in a side file");
    if (int64_t count = std::ssize(stringsOf(data)); count != product(data.shape))
      return makeError("it holds {0} strings, but its shape is {1}", count, toString(data.shape));
    return data;
  }
  if (!tensor.external.empty())
    data.bytes = TRY(externalBytes(tensor, size));
  if (std::ssize(data.bytes.data) != size)
    return makeError("it holds {0} bytes, but {1}{2} takes {3}", data.bytes.data.size(),
                     nameOf(data.dtype), toString(data.shape), size);
  if (tensor.sparseIndices)
    return densify(tensor, data);
  return data;
}

} // namespace castnn::onnx
