// Operators that make a tensor from attributes and a few numbers.
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Slicing.h"

#include <cmath>

namespace castnn::onnx {
namespace {

Expected<Results> constant(Node &node) {
  if (node.has("value_int"))
    return node.integerConstant(DType::Int64, {}, node.integer("value_int", 0));
  if (node.has("value_float"))
    return node.floatConstant(DType::Float, {}, node.real("value_float", 0));
  if (ArrayRef<int64_t> values = node.integers("value_ints"); node.has("value_ints"))
    return node.integerConstant(DType::Int64, std::ssize(values), values);
  if (ArrayRef<float> values = node.reals("value_floats"); node.has("value_floats"))
    return node.floatConstant(DType::Float, std::ssize(values), llvm::to_vector_of<double>(values));
  if (node.has("value_string"))
    return node.stringConstant({}, node.text("value_string").str());
  if (ArrayRef<std::string> values = node.texts("value_strings"); node.has("value_strings"))
    return node.stringConstant(std::ssize(values), values);
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

Expected<Results> constantOfShape(Node &node) {
  Sizes sizes = TRY(node.givenSizes(0));
  TRY(checkShape(sizes.bounds()));
  if (!node.has("value"))
    return node.fill(DType::Float, sizes, 0);
  Tensor value = TRY(node.tensor("value"));
  if (value.elementCount() != 1)
    return makeError("'value' must be one number, not {0}", value.str());
  return node.broadcast(node.reshape(value, {}), sizes);
}

Expected<Results> eyeLike(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRank(x, "the input", 2));
  DType dtype = TRY(node.dtype("dtype", x.dtype));
  return node.map(dtype, x.sizes(), [&](ElementBuilder &b) {
    return castElement(toInt64(b, b.index(1) - b.index(0)) == node.integer("k", 0), dtype);
  });
}

/// The number of steps from `start` up to `limit`; past `maxElements` it is not exact.
int64_t stepsBetween(int64_t start, int64_t limit, int64_t delta) {
  if (delta > 0 ? limit <= start : limit >= start)
    return 0;
  uint64_t distance = static_cast<uint64_t>(std::max(start, limit)) - std::min(start, limit);
  return static_cast<int64_t>(
      std::min<uint64_t>((distance - 1) / llvm::AbsoluteValue(delta), maxElements) + 1);
}

Expected<Size> constantRangeLength(Node &node) {
  if (TRY(node.knownReal(2)) == 0)
    return makeError("the step is 0");
  if (!isFloat(node.input(0).dtype)) {
    int64_t first = TRY(node.knownInteger(0));
    int64_t end = TRY(node.knownInteger(1));
    return Size(stepsBetween(first, end, TRY(node.knownInteger(2))));
  }
  double first = TRY(node.knownReal(0));
  double distance = TRY(node.knownReal(1)) - first;
  double steps = std::ceil(distance / TRY(node.knownReal(2)));
  return Size(steps > 0 ? static_cast<int64_t>(std::min(steps, maxElements + 1.0)) : 0);
}

Expected<Size> rangeLength(Node &node, const Tensor &start, const Tensor &limit,
                           const Tensor &delta) {
  if (node.isConstant(start) && node.isConstant(limit) && node.isConstant(delta))
    return constantRangeLength(node);
  std::optional<double> known;
  if (node.isConstant(delta) && (known = TRY(node.knownReal(2))) == 0)
    return makeError("the step is 0");
  auto read = [](ElementBuilder &b, const Tensor &x) {
    return isFloat(x.dtype) ? x.read(b) : castElement(x.read(b), DType::Int64);
  };
  return node.computeSize([&](ElementBuilder &b) {
    Val first = read(b, start);
    Val distance = read(b, limit) - first;
    Val step = read(b, delta);
    if (known)
      return stepsOver(*known > 0 ? distance : 0 - distance, *known > 0 ? step : 0 - step);
    return stepsEitherWay(b, distance, step);
  });
}

Expected<Results> range(Node &node) {
  Tensor start = TRY(node.scalar(0));
  Tensor limit = TRY(node.scalar(1));
  Tensor delta = TRY(node.scalar(2));
  Size length = TRY(rangeLength(node, start, limit, delta));
  TRY(checkShape(length.bound));
  return node.map(start.dtype, {length}, [&](ElementBuilder &b) {
    Val steps = convert(toInt64(b, b.index(0)), start.elementType());
    Val distance = steps * delta.read(b);
    return start.read(b) + distance;
  });
}

Expected<Results> oneHot(Node &node) {
  Tensor indices = node.input(0);
  Tensor values = node.input(2);
  TRY(node.scalar(1)); // checks that it is one number
  Size depth = TRY(node.givenSizes(1))[0];
  int64_t axis = TRY(node.axis("axis", -1, indices.rank() + 1));
  TRY(expectShape(values, "the values", 2));
  Sizes sizes = indices.sizes();
  sizes.insert(sizes.begin() + axis, depth);
  TRY(checkShape(sizes.bounds()));
  return node.map(values.dtype, sizes, [&](ElementBuilder &b) {
    Val index = castElement(indices.read(b, removed(b.indices(), axis)), DType::Int64);
    Val isHot = index == toInt64(b, b.index(axis));
    isHot = isHot | (index == toInt64(b, b.index(axis) - depth.index(b)));
    Val hot = values.read(b, Index(1));
    return select(isHot, hot, values.read(b, Index(0)));
  });
}

constexpr Operator operators[] = {
    {"Constant", 1, "",
     "sparse_value value value_float value_floats value_int value_ints value_string value_strings",
     constant},
    {"ConstantOfShape", 9, "i", "value", constantOfShape},
    {"EyeLike", 9, "T", "dtype k", eyeLike},
    {"OneHot", 9, "nnT", "axis", oneHot},
    {"Range", 11, "NNN", "stash_type", range},
};

} // namespace

ArrayRef<Operator> creationOperators() { return operators; }

} // namespace castnn::onnx
