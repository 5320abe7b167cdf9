// Reads elements and sizes inside scalar regions.
#include "compiler/import/tensors/Tensor.h"

#include "llvm/ADT/StringExtras.h"

namespace castnn::onnx {

Index Size::index(ElementBuilder &b) const { return b.size(expr()); }

Val Size::read(ElementBuilder &b) const { return toInt64(b, index(b)); }

Val Size::covers(ElementBuilder &b, const Index &index) const {
  return extent ? b.less(index, this->index(b)) : b.boolean(true);
}

Shape Sizes::bounds() const {
  return Shape(llvm::map_range(*this, [](const Size &size) { return size.bound; }));
}

bool Sizes::isBounded() const {
  return llvm::any_of(*this, [](const Size &size) { return size.extent != nullptr; });
}

SizeExprs Sizes::exprs() const {
  SizeExprs all;
  llvm::append_range(all, llvm::map_range(*this, std::mem_fn(&Size::expr)));
  return all;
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
  auto textOf = [](const Size &size) { return size.expr().range().str(); };
  Sizes all = sizes();
  return nameOf(dtype).str() + "[" + llvm::join(llvm::map_range(all, textOf), ", ") + "]";
}

Shape axesBetween(int64_t begin, int64_t end) { return llvm::to_vector<6>(llvm::seq(begin, end)); }

void forEach(ElementBuilder &b, StringRef name, const Sizes &sizes,
             function_ref<void(ArrayRef<Index>)> body) {
  if (sizes.empty())
    return body({});
  forEach(b, name, sizes.slice(0, sizes.size() - 1), [&](ArrayRef<Index> outer) {
    b.loop({name, 0, sizes.back().index(b)},
           [&](const Index &counter) { body(joined(outer, counter)); });
  });
}

Index toIndex(ElementBuilder &b, Val integer, int64_t size) {
  return b.bind(convert(integer, b.ir().getIndexType()), 0, std::max<int64_t>(size - 1, 0));
}

Index toIndex(ElementBuilder &b, Val integer, const Size &size) {
  if (!size.expr().varies())
    return toIndex(b, integer, size.bound);
  Val index = convert(integer, b.ir().getIndexType());
  return toIndex(b, min(index, b.value(b.size(max(size.expr() - 1, 0)))), size.bound);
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
  index = b.guard(inside, index, graph::Fault::IndexOutOfRange);
  // An index that could take only one value would become a constant, and leave its guard unused.
  return toIndex(b, index, size.bound < 2 ? Size(2) : size);
}

} // namespace castnn::onnx
