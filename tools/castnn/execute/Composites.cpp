#include "tools/castnn/execute/Composites.h"

#include "compiler/import/onnx/TensorFile.h"
#include "compiler/import/onnx/TensorLoader.h"
#include "compiler/support/Errors.h"
#include "tools/castnn/execute/Elements.h"
#include "tools/castnn/execute/StringIds.h"

using castnn::onnx::DType;
using castnn::onnx::TensorData;
using llvm::ArrayRef;
using llvm::Expected;

namespace castnn::cli {

static TensorData integers(DType dtype, const Shape &shape, ArrayRef<int64_t> values) {
  std::string bytes;
  for (const int64_t value : values)
    onnx::appendBits(bytes, dtype, value);
  return {dtype, shape, onnx::Bytes::own(std::move(bytes))};
}

/// The items as the tensor of a `Stack` or a `Joined` port.
static Expected<TensorData> join(std::vector<TensorData> items, const TensorInfo &port) {
  const int64_t axis = port.part->axis;
  if (axis >= std::ssize(port.shape))
    return makeError("the manifest joins '{0}' along an axis that it lacks", port.name);
  TensorData joined{onnx::dtypeNumbered(port.dtype), Shape(ArrayRef(port.shape))};
  joined.shape[axis] = 0;
  for (auto [number, item] : llvm::enumerate(items)) {
    const std::string found = describeTensor(item.dtype, item.shape);
    if (port.part->role == PartRole::Stack)
      item.shape.insert(item.shape.begin(), 1);
    if (item.dtype != joined.dtype || item.shape.size() != joined.shape.size())
      return makeError("item {0} is {1}, which is not the type or the rank of those in '{2}'",
                       number, found, port.name);
    const int64_t total = joined.shape[axis] + item.shape[axis];
    Shape grown = item.shape;
    grown[axis] = joined.shape[axis] = total;
    if (number > 0 && grown != joined.shape)
      return makeError("item {0} is {1}, and differs from the first where those of '{2}' cannot",
                       number, found, port.name);
    joined.shape = grown;
  }
  if (!items.empty() && onnx::bitsOf(joined.dtype) < 8)
    return makeError("items of {0} cannot be joined; give '{1}' as one tensor",
                     onnx::nameOf(joined.dtype), port.name);
  StringIds ids;
  for (TensorData &item : items)
    item = ids.encode(item);
  std::string bytes;
  const size_t rows = product(ArrayRef(joined.shape).take_front(axis));
  for (size_t row = 0; row < rows; ++row)
    for (const TensorData &item : items) {
      const size_t rowBytes = item.bytes.data.size() / rows;
      bytes += item.bytes.data.substr(row * rowBytes, rowBytes);
    }
  joined.bytes = onnx::Bytes::own(std::move(bytes));
  return ids.decode(joined);
}

Expected<std::optional<Composite>> readComposite(llvm::StringRef path) {
  const onnx::Bytes file = TRY(errorAt(path, onnx::Bytes::ofFile(path)));
  const std::optional<onnx::StoredComposite> stored = onnx::decodeComposite(file);
  if (!stored)
    return std::nullopt;
  Composite value{.holdsValue = stored->holdsValue};
  onnx::TensorLoader loader(path);
  for (const onnx::StoredTensor &tensor : stored->tensors)
    value.tensors.push_back(TRY(errorAt(path, loader.load(tensor))));
  return value;
}

std::vector<ArrayRef<TensorInfo>> groupPorts(ArrayRef<TensorInfo> ports) {
  std::vector<ArrayRef<TensorInfo>> groups;
  while (!ports.empty()) {
    const std::optional<PortPart> &first = ports.front().part;
    auto isSibling = [&](const TensorInfo &port) {
      return first && port.part && port.part->whole == first->whole;
    };
    groups.push_back(ports.take_front(1 + ports.drop_front().take_while(isSibling).size()));
    ports = ports.drop_front(groups.back().size());
  }
  return groups;
}

Expected<std::vector<std::optional<TensorData>>> spreadOverParts(const Composite &value,
                                                                 ArrayRef<TensorInfo> parts) {
  std::vector<std::optional<TensorData>> tensors(parts.size());
  ArrayRef<TensorData> rest = value.tensors;
  size_t room = 0;
  int64_t axis = 0;
  for (auto [port, tensor] : llvm::zip_equal(parts, tensors)) {
    switch (port.part->role) {
    case PartRole::Present:
      tensor = integers(DType::Bool, {}, value.holdsValue ? 1 : 0);
      if (!value.holdsValue)
        return tensors;
      break;
    case PartRole::Value:
    case PartRole::Item:
      ++room;
      if (!rest.empty())
        tensor = rest.consume_front();
      break;
    case PartRole::Length:
      tensor = integers(DType::Int64, {}, std::ssize(value.tensors));
      room = std::min(room, value.tensors.size());
      break;
    case PartRole::Stack:
    case PartRole::Joined:
      tensor = TRY(join(value.tensors, port));
      room = value.tensors.size();
      axis = port.part->axis;
      break;
    case PartRole::Sizes: {
      auto sizeOf = [&](const TensorData &item) {
        return axis < std::ssize(item.shape) ? item.shape[axis] : 0;
      };
      const Shape sizes(llvm::map_range(value.tensors, sizeOf));
      tensor = integers(DType::Int64, {std::ssize(sizes)}, sizes);
    }
    }
  }
  if (room != value.tensors.size())
    return makeError("it holds {0} tensors, but '{1}' has {2}", value.tensors.size(),
                     parts.front().part->whole, room);
  return tensors;
}

Expected<std::vector<TensorData>> readExpectedOutputs(ArrayRef<std::string> files,
                                                      ArrayRef<TensorInfo> ports,
                                                      ArrayRef<TensorData> results) {
  std::vector<TensorData> expected;
  for (auto [file, group] : llvm::zip_equal(files, groupPorts(ports))) {
    std::optional<Composite> value = TRY(readComposite(file));
    if (!value && !group.front().part) {
      expected.push_back(TRY(onnx::readTensorFile(file)));
      continue;
    }
    if (!value)
      value = {{TRY(onnx::readTensorFile(file))}, true};
    const ArrayRef<TensorData> own = results.slice(expected.size(), group.size());
    std::vector<TensorInfo> parts = group;
    for (auto [port, result] : llvm::zip_equal(parts, own)) {
      port.shape.assign(result.shape.begin(), result.shape.end());
      // An optional that always holds a tensor is that tensor.
      port.part = port.part.value_or(PortPart{port.name});
    }
    const auto tensors = TRY(errorAt(file, spreadOverParts(*value, parts)));
    for (auto [tensor, result] : llvm::zip_equal(tensors, own))
      expected.push_back(tensor.value_or(result));
  }
  return expected;
}

TensorData evenSizes(int64_t total, int64_t count) {
  Shape sizes;
  for (int64_t item = 0; item < count; ++item)
    sizes.push_back(total * (item + 1) / count - total * item / count);
  return integers(DType::Int64, {count}, sizes);
}

} // namespace castnn::cli
