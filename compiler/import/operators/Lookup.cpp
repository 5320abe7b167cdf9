#include "compiler/import/operators/Lookup.h"

namespace castnn::onnx {

KeyTable::KeyTable(TensorBuilder &builder, DType keyType,
                   const std::map<int64_t, int64_t> &entries) {
  constexpr uint64_t mostGapsPerKey = 8, freeGaps = 64;
  auto constant = [&](DType dtype, ArrayRef<int64_t> elements) {
    return builder.integerConstant(dtype, std::ssize(elements), elements);
  };
  least = entries.empty() ? 0 : entries.begin()->first;
  const uint64_t span =
      entries.empty() ? 0 : static_cast<uint64_t>(entries.rbegin()->first) - least;
  if (span > (mostGapsPerKey * entries.size()) + freeGaps) {
    keys = constant(keyType, llvm::to_vector_of<int64_t>(llvm::make_first_range(entries)));
    values = constant(DType::Int32, llvm::to_vector(llvm::make_second_range(entries)));
    return;
  }
  std::vector<int64_t> direct(span + 2, -1);
  for (auto [key, value] : entries)
    direct[key - least] = value;
  values = constant(DType::Int32, direct);
}

Val KeyTable::find(ElementBuilder &b, Val key) const {
  const int64_t count = values.dim(0);
  auto at = [&](const Tensor &list, Val position) {
    return list.read(b, toIndex(b, position, count));
  };
  if (!keys) {
    Val isInside = key >= least;
    isInside = isInside & (key <= least + (count - 2));
    return at(values, select(isInside, key - least, key.like(count - 1)));
  }
  Val first = b.integer(0, values.elementType());
  for (int64_t length = count; length > 1; length -= length / 2) {
    Val middle = first + length / 2;
    first = select(at(keys, middle) <= key, middle, first);
  }
  Val isFound = at(keys, first) == key;
  return select(isFound, at(values, first), first.like(-1));
}

/// Integers that are equal where the elements count as equal.
static Tensor asKeys(TensorBuilder &builder, const Tensor &x) {
  if (x.dtype == DType::String)
    return {x.value, DType::Int32, x.extents};
  if (!isFloat(x.dtype))
    return builder.cast(x, DType::Int64);
  const bool isDouble = x.dtype == DType::Double;
  const DType keyType = isDouble ? DType::Int64 : DType::Int32;
  const int64_t infinity = isDouble ? int64_t{0x7FF} << 52 : int64_t{0xFF} << 23;
  // Bits, since a comparison of floats may take a denormal for 0.
  return builder.map(keyType, x, [&](Val element) {
    Val bits = bitcast(element, builder.typeOf(keyType));
    Val magnitude = bits & (isDouble ? INT64_MAX : INT32_MAX);
    Val number = select(magnitude == 0, magnitude, bits);
    return select(magnitude > infinity, bits.like(infinity + 1), number);
  });
}

Expected<Tensor> positionsIn(TensorBuilder &builder, const Tensor &keys, const Tensor &x) {
  if (x.dtype != keys.dtype && !(isInteger(x.dtype) && isInteger(keys.dtype)))
    return makeError("the input is {0}, but the node lists keys of the type {1}", x.str(),
                     nameOf(keys.dtype));
  const Tensor listed = asKeys(builder, keys);
  std::map<int64_t, int64_t> entries;
  // `TensorBuilder::evaluate` is for shapes, and has a limit that a vocabulary may pass.
  const HostTensor known = TRY(Evaluator().evaluate(listed.value));
  for (int64_t position = 0; int64_t key : known.integers())
    entries[key] = position++;
  const KeyTable table(builder, listed.dtype, entries);
  const Tensor sought = asKeys(builder, x);
  return builder.map(DType::Int32, x.sizes(),
                     [&](ElementBuilder &b) { return table.find(b, sought.read(b)); });
}

Expected<Tensor> stringsOrIntegers(Node &node, StringRef strings, StringRef integers) {
  ArrayRef<std::string> texts = node.texts(strings);
  ArrayRef<int64_t> numbers = node.integers(integers);
  if (texts.empty() == numbers.empty())
    return makeError("it needs either '{0}' or '{1}'", strings, integers);
  return texts.empty() ? node.integerConstant(DType::Int64, std::ssize(numbers), numbers)
                       : node.stringConstant(std::ssize(texts), texts);
}

} // namespace castnn::onnx
