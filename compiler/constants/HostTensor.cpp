// Holds tensors in memory.
#include "compiler/constants/HostTensor.h"

#include "compiler/constants/Lanes.h"

#include "llvm/Support/MemAlloc.h"

#include <cstring>

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

HostTensor::HostTensor(RankedTensorType type, const void *bytes, std::shared_ptr<const void> owner)
    : tensorType(type), data(bytes), owner(std::move(owner)) {}

HostTensor HostTensor::zeros(RankedTensorType type) {
  std::shared_ptr<void> memory(llvm::safe_calloc(tensorBytes(type), 1), std::free);
  return {type, memory.get(), memory};
}

HostTensor HostTensor::copyOf(RankedTensorType type, const void *bytes) {
  HostTensor tensor = zeros(type);
  std::copy_n(static_cast<const char *>(bytes), tensorBytes(type), tensor.mutableValues().data());
  return tensor;
}

template <typename T>
static HostTensor converted(RankedTensorType type, ArrayRef<T> values) {
  assert(std::ssize(values) == type.getNumElements() && "one value for each element");
  HostTensor tensor = HostTensor::zeros(type);
  LaneFormat format(type.getElementType());
  for (auto [position, value] : llvm::enumerate(values)) {
    Lane lane;
    if (format.isFloat())
      lane.floating = static_cast<double>(value);
    else if (type.getElementType().isInteger(1))
      lane.integer = value != 0;
    else if constexpr (std::is_floating_point_v<T>)
      lane.integer = toInteger(value);
    else
      lane.integer = value;
    format.store(tensor.mutableValues().data(), position, &lane, 1);
  }
  return tensor;
}

HostTensor HostTensor::ofIntegers(RankedTensorType type, ArrayRef<int64_t> values) {
  return converted(type, values);
}

HostTensor HostTensor::ofFloats(RankedTensorType type, ArrayRef<double> values) {
  return converted(type, values);
}

int64_t HostTensor::integerAt(int64_t position) const {
  LaneFormat format(elementType());
  Lane lane = format.load(static_cast<const char *>(data), position);
  if (format.isFloat())
    return toInteger(lane.floating);
  return elementType().isInteger(1) ? -lane.integer : lane.integer;
}

double HostTensor::floatAt(int64_t position) const {
  LaneFormat format(elementType());
  return format.isFloat() ? format.load(static_cast<const char *>(data), position).floating
                          : static_cast<double>(integerAt(position));
}

SmallVector<int64_t> HostTensor::integers() const {
  return llvm::map_to_vector(llvm::seq(size()), [&](int64_t at) { return integerAt(at); });
}

SmallVector<double> HostTensor::floats() const {
  return llvm::map_to_vector(llvm::seq(size()), [&](int64_t at) { return floatAt(at); });
}

TypedAttr HostTensor::attributeAt(int64_t position) const {
  if (isa<FloatType>(elementType()))
    return FloatAttr::get(elementType(), floatAt(position));
  return IntegerAttr::get(elementType(), APInt(elementType().getIntOrFloatBitWidth(),
                                               integerAt(position), /*isSigned=*/true,
                                               /*implicitTrunc=*/true));
}

bool HostTensor::isSplat() const {
  int64_t width = elementBytes(elementType());
  return size() > 0 &&
         std::memcmp(bytes().data(), bytes().data() + width, bytes().size() - width) == 0;
}

HostTensor HostTensor::reshaped(ArrayRef<int64_t> shape) const {
  return {tensorType.clone(shape), data, owner};
}

} // namespace castnn
