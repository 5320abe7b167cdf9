// Reads elements and sizes inside scalar regions.
#include "compiler/import/tensors/Tensor.h"

#include "llvm/ADT/StringExtras.h"

namespace castnn::onnx {

Val Size::read(ElementBuilder &b) const {
  return extent ? b.read(extent, {}) : b.integer(bound, b.ir().getI64Type());
}

Val Size::covers(ElementBuilder &b, const Index &index) const {
  return extent ? toInt64(b, index) < read(b) : b.boolean(true);
}

Shape Sizes::bounds() const {
  return Shape(llvm::map_range(*this, [](const Size &size) { return size.bound; }));
}

bool Sizes::isBounded() const {
  return llvm::any_of(*this, [](const Size &size) { return size.extent != nullptr; });
}

Sizes Sizes::slice(size_t begin, size_t end) const {
  return Sizes(data() + begin, data() + std::min(end, size()));
}

Sizes Sizes::operator+(const Sizes &rhs) const {
  Sizes all = *this;
  all.append(rhs.begin(), rhs.end());
  return all;
}

Val Sizes::cover(ElementBuilder &b, ArrayRef<Index> indices) const {
  Val inside = b.boolean(true);
  for (auto [size, index] : llvm::zip_first(*this, indices))
    if (size.extent)
      inside = inside & size.covers(b, index);
  return inside;
}

Val Sizes::count(ElementBuilder &b) const {
  Val count = toInt64(b, 1);
  for (const Size &size : *this)
    count = count * size.read(b);
  return count;
}

Sizes Tensor::sizes() const {
  Sizes sizes = shape();
  for (auto [extent, size] : llvm::zip_first(extents, sizes))
    size.extent = extent;
  return sizes;
}

Tensor Tensor::withSizes(const Sizes &sizes) const {
  assert(ArrayRef(sizes.bounds()) == shape());
  Tensor result{value, dtype};
  if (sizes.isBounded())
    for (const Size &size : sizes)
      result.extents.push_back(size.extent);
  return result;
}

Val Tensor::read(ElementBuilder &b, ArrayRef<Index> at, Val padding) const {
  // Code that reads an empty tensor never runs, or has failed a guard. Any value will do that
  // depends on the index, and so keeps the guard alive.
  if (elementCount() == 0 && !padding) {
    const Index &index = at[llvm::find(shape(), 0) - shape().begin()];
    return convert(toInt64(b, index), elementType()).asUnsigned(isUnsigned(dtype));
  }
  return b.read(value, at, padding).asUnsigned(isUnsigned(dtype));
}

Val Tensor::read(ElementBuilder &b) const {
  return read(b, broadcastIndices(shape(), b.indices()));
}

std::string Tensor::str() const {
  auto textOf = [](const Size &size) {
    return (size.extent ? "at most " : "") + std::to_string(size.bound);
  };
  Sizes all = sizes();
  return nameOf(dtype).str() + "[" + llvm::join(llvm::map_range(all, textOf), ", ") + "]";
}

Shape axesBetween(int64_t begin, int64_t end) { return llvm::to_vector<6>(llvm::seq(begin, end)); }

void forEach(ElementBuilder &b, StringRef name, ArrayRef<int64_t> shape,
             function_ref<void(ArrayRef<Index>)> body) {
  b.loopNest(name, shape, {}, [&](const Indices &at, const Vals &) {
    body(at);
    return Vals();
  });
}

Index toIndex(ElementBuilder &b, Val integer, int64_t size) {
  return b.bind(convert(integer, b.ir().getIndexType()), 0, std::max<int64_t>(size - 1, 0));
}

Val toInt64(ElementBuilder &b, const Index &index) {
  return convert(b.value(index), b.ir().getI64Type());
}

Index checkedIndex(ElementBuilder &b, Val integer, const Size &size, Val matters) {
  Val length = size.read(b);
  Val index = convert(integer, length.type());
  index = select(index < 0, index + length, index);
  Val inside = index.asUnsigned() < length;
  if (matters) {
    index = select(inside, index, index.like(0));
    inside = inside | ~matters;
  }
  // An index that could take only one value would become a constant, and leave its guard unused.
  int64_t bound = std::max<int64_t>(size.bound, 2);
  return toIndex(b, b.guard(inside, index, graph::Fault::IndexOutOfRange), bound);
}

} // namespace castnn::onnx
