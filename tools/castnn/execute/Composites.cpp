#include "tools/castnn/execute/Composites.h"

#include "compiler/import/onnx/TensorLoader.h"
#include "compiler/support/Errors.h"
#include "tools/castnn/execute/Elements.h"
#include "tools/castnn/execute/StringIds.h"

using castnn::onnx::DType;
using castnn::onnx::TensorData;
using llvm::ArrayRef;
using llvm::Expected;

namespace castnn::cli {

static onnx::Bytes packElements(DType dtype, ArrayRef<uint64_t> elements) {
  const int64_t width = onnx::bitsOf(dtype);
  std::string bytes;
  for (auto [number, bits] : llvm::enumerate(elements)) {
    // Elements of fewer than 8 bits may start in the byte before.
    const int64_t used = static_cast<int64_t>(number) * width % 8;
    if (used > 0)
      bytes.back() = static_cast<char>(static_cast<uint8_t>(bytes.back()) | bits << used);
    if (used == 0 || used + width > 8)
      onnx::appendBits(bytes, dtype, bits >> (8 - used) % 8);
  }
  return onnx::Bytes::own(std::move(bytes));
}

static TensorData integers(DType dtype, const Shape &shape, ArrayRef<int64_t> values) {
  return {dtype, shape, packElements(dtype, std::vector<uint64_t>(values.begin(), values.end()))};
}

/// `size` positions of `axis`, from `start` on.
static TensorData slice(const TensorData &tensor, int64_t axis, int64_t start, int64_t size) {
  TensorData part{tensor.dtype, tensor.shape};
  part.shape[axis] = size;
  const int64_t inner = product(ArrayRef(tensor.shape).drop_front(axis + 1));
  std::vector<uint64_t> elements;
  for (int64_t row = 0, rows = product(ArrayRef(tensor.shape).take_front(axis)); row < rows; ++row)
    for (int64_t at = 0; at < size * inner; ++at)
      elements.push_back(elementBits(tensor, (row * tensor.shape[axis] + start) * inner + at));
  part.bytes = packElements(tensor.dtype, elements);
  return part;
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
  StringIds ids;
  for (TensorData &item : items)
    item = ids.encode(item);
  std::vector<uint64_t> elements;
  for (int64_t row = 0, rows = product(ArrayRef(joined.shape).take_front(axis)); row < rows; ++row)
    for (const TensorData &item : items)
      for (int64_t at = 0, length = product(item.shape) / rows; at < length; ++at)
        elements.push_back(elementBits(item, row * length + at));
  joined.bytes = packElements(joined.dtype, elements);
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
    switch (port.part.value_or(PortPart()).role) {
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
  if (const TensorInfo &first = parts.front(); room != value.tensors.size())
    return makeError("it holds {0} tensors, but '{1}' has {2}", value.tensors.size(),
                     first.part ? first.part->whole : first.name, room);
  return tensors;
}

static Composite gather(ArrayRef<TensorInfo> parts, ArrayRef<TensorData> tensors) {
  Composite value{.holdsValue = true};
  for (auto [number, port, tensor] : llvm::enumerate(parts, tensors)) {
    switch (port.part.value_or(PortPart()).role) {
    case PartRole::Present:
      if (elementBits(tensor, 0) == 0)
        return {};
      break;
    case PartRole::Value:
    case PartRole::Item: value.tensors.push_back(tensor); break;
    case PartRole::Length: value.tensors.resize(elementBits(tensor, 0)); break;
    case PartRole::Stack:
      for (int64_t item = 0; item < tensor.shape[0]; ++item) {
        Shape &shape = value.tensors.emplace_back(slice(tensor, 0, item, 1)).shape;
        shape.erase(shape.begin());
      }
      break;
    case PartRole::Joined: break;
    case PartRole::Sizes:
      for (int64_t item = 0, start = 0; item < tensor.shape[0]; ++item) {
        const auto size = static_cast<int64_t>(elementBits(tensor, item));
        value.tensors.push_back(
            slice(tensors[number - 1], parts[number - 1].part->axis, start, size));
        start += size;
      }
    }
  }
  return value;
}

std::vector<Composite> gatherOutputs(ArrayRef<TensorInfo> ports, ArrayRef<TensorData> tensors) {
  std::vector<Composite> values;
  for (const ArrayRef<TensorInfo> group : groupPorts(ports))
    values.push_back(gather(group, tensors.slice(group.begin() - ports.begin(), group.size())));
  return values;
}

Expected<std::vector<TensorData>> spreadOutputs(ArrayRef<Composite> values,
                                                ArrayRef<TensorInfo> ports,
                                                ArrayRef<TensorData> results) {
  std::vector<TensorInfo> sized = ports;
  for (auto [port, result] : llvm::zip(sized, results))
    port.shape.assign(result.shape.begin(), result.shape.end());
  std::vector<TensorData> expected;
  for (auto [value, parts] : llvm::zip_equal(values, groupPorts(sized)))
    for (const std::optional<TensorData> &tensor : TRY(spreadOverParts(value, parts)))
      expected.push_back(
          tensor.value_or(results.empty() ? TensorData() : results[expected.size()]));
  return expected;
}

TensorData evenSizes(int64_t total, int64_t count) {
  Shape sizes;
  for (int64_t item = 0; item < count; ++item)
    sizes.push_back(total * (item + 1) / count - total * item / count);
  return integers(DType::Int64, {count}, sizes);
}

} // namespace castnn::cli
