// Operators that make a tensor from attributes and a few numbers.
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/RangedOperands.h"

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
  if (node.has("value_string") || node.has("value_strings"))
    return checkSupported(DType::String);
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

Expected<Results> constantOfShape(Node &node) {
  Sizes sizes = TRY(node.knownSizes(0));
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

Expected<Size> integerRangeLength(Node &node, const Tensor &start, const Tensor &limit) {
  int64_t delta = TRY(node.knownInteger(2));
  Interval from = TRY(node.ranges(start))[0];
  Interval to = TRY(node.ranges(limit))[0];
  int64_t most = stepsBetween(delta > 0 ? from.min : from.max, delta > 0 ? to.max : to.min, delta);
  if (from.min == from.max && to.min == to.max)
    return Size(most);
  if (most >= maxElements || llvm::AbsoluteValue(delta) > maxElements)
    return node.notKnown(from.min == from.max ? 1 : 0);
  return node.computeSize(most, [&](ElementBuilder &b) {
    Val first = castElement(start.read(b), DType::Int64);
    Val distance = castElement(limit.read(b), DType::Int64) - first;
    return (distance + (delta > 0 ? delta - 1 : delta + 1)) / delta;
  });
}

/// For floats that follow symbolic sizes without rounding.
Expected<Size> symbolicFloatRangeLength(Node &node, const Tensor &start, const Tensor &limit) {
  double delta = TRY(node.knownReal(2));
  Size length = node.computeSize(maxElements + 1, [&](ElementBuilder &b) {
    Val low = (delta > 0 ? start : limit).read(b);
    Val distance = (delta > 0 ? limit : start).read(b) - low;
    return castElement(ceil(distance / std::abs(delta)), DType::Int64);
  });
  if (length.dependsOnData())
    return node.notKnown(node.isConstant(start) ? 1 : 0);
  return length;
}

Expected<Size> floatRangeLength(Node &node, const Tensor &start, const Tensor &limit) {
  if (!node.isConstant(start) || !node.isConstant(limit))
    return symbolicFloatRangeLength(node, start, limit);
  double first = TRY(node.knownReal(0));
  double distance = TRY(node.knownReal(1)) - first;
  double steps = std::ceil(distance / TRY(node.knownReal(2)));
  return Size(steps > 0 ? static_cast<int64_t>(std::min(steps, maxElements + 1.0)) : 0);
}

Expected<Size> rangeLength(Node &node, const Tensor &start, const Tensor &limit,
                           const Tensor &delta) {
  if (std::optional<SizeExpr> step = node.symbolicValues(delta)[0]; step && step->varies()) {
    SizeExpr first = TRY(symbolicIntegers(node, 0))[0];
    SizeExpr distance = TRY(symbolicIntegers(node, 1))[0] - first;
    SizeExpr sign = isLess(0, *step) - isLess(*step, 0);
    node.requireMargin(sign * *step - 1, "the step is 0");
    return node.sizeOf(ceilDiv(distance * sign, *step * sign));
  }
  if (TRY(node.knownReal(2)) == 0)
    return makeError("the step is 0");
  return isFloat(start.dtype) ? floatRangeLength(node, start, limit)
                              : integerRangeLength(node, start, limit);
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
  std::optional<SizeExpr> ranged =
      node.symbolicValues(node.cast(TRY(node.scalar(1)), DType::Int64))[0];
  Size depth = ranged ? checkedSize(node, *ranged) : TRY(node.knownInteger(1));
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
    {"ConstantOfShape", 9, "i", "value", constantOfShape, Bounded::No,
     "Constant, ranged or bounded shape"},
    {"EyeLike", 9, "T", "dtype k", eyeLike, Bounded::Yes},
    {"OneHot", 9, "nnT", "axis", oneHot, Bounded::Yes, "Constant or ranged `depth`"},
    {"Range", 11, "NNN", "stash_type", range, Bounded::No,
     "Constant or ranged operands, or bounded integer limits; with floats, a constant step"},
};

} // namespace

ArrayRef<Operator> creationOperators() { return operators; }

} // namespace castnn::onnx
