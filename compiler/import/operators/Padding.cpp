// Pad, in all its modes.
#include "compiler/import/operators/Padding.h"

#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Slicing.h"

namespace castnn::onnx {

// `graph-absorb-padding` knows this form: a padded read, and a choice for each size that varies.
Tensor padWith(TensorBuilder &builder, const Tensor &x, ArrayRef<SizeExpr> before,
               const Sizes &sizes, ElementBody padding) {
  return builder.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Indices at;
    Vals conditions;
    for (auto [index, front, size, own] : llvm::zip_equal(b.indices(), before, sizes, x.sizes())) {
      Index source = index - b.size(front);
      SizeExpr end = front + own.expr();
      if (front.varies())
        conditions.push_back(b.less(-1, source));
      if (end.varies() ? (size.expr() - end).max() > 0 : front.varies())
        conditions.push_back(b.less(index, b.size(end)));
      at.push_back(front.varies() && own.bound > 0 ? clampedIndex(b, b.value(source), own)
                                                   : source);
    }
    Val outside = padding(b);
    Val element = x.read(b, at, outside);
    for (Val inside : conditions)
      element = select(inside, element, outside);
    return element;
  });
}

namespace {

/// Where position `index`, which may lie outside an axis of `size`, takes its element from.
Index sourceOf(ElementBuilder &b, StringRef mode, const Index &index, int64_t size) {
  if (index.min() >= 0 && index.max() < size)
    return index;
  if (size == 1)
    return 0;
  if (mode == "edge")
    return b.min(b.max(index, 0), size - 1);
  if (mode == "wrap")
    return index % size;
  int64_t period = 2 * (size - 1);
  Val phase = b.value(index % period);
  return b.bind(min(phase, period - phase), 0, size - 1);
}

/// The same for a symbolic size, which `index` passes by at most `overhang`.
Index sourceOf(ElementBuilder &b, StringRef mode, const Index &index, const Size &size,
               const SizeExpr &overhang) {
  Val position = b.value(index);
  if (mode == "edge")
    return clampedIndex(b, position, size);
  SizeExpr length = size.expr();
  Val period = b.value(b.size(max(mode == "wrap" ? length : (length - 1) * 2, 1)));
  if (mode == "reflect")
    position = max(position, 0 - position);
  // Most pads are shorter than their axis, which spares a division.
  if ((overhang - length).max() >= 0)
    position = position % period;
  if (mode == "reflect")
    return clampedIndex(b, min(position, period - position), size);
  Val raised = position + period;
  position = select(position < 0, raised, position);
  Val lowered = position - period;
  return clampedIndex(b, select(position < period, position, lowered), size);
}

/// Pads with the tensor's own elements. Negative pads cut, and come first.
Expected<Tensor> padFromInside(Node &node, StringRef mode, SizeExprs before, const Sizes &sizes) {
  Tensor x = node.input(0);
  SizeExprs overhangs(x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    SizeExpr front = before[axis];
    SizeExpr back = sizes[axis].expr() - x.size(axis).expr() - front;
    if (front == 0 && back == 0)
      continue;
    SizeExpr kept = max(x.size(axis).expr() + min(front, 0) + min(back, 0), 0);
    if (kept.max() == 0 && sizes[axis] != 0)
      return makeError("axis {0} has no elements to pad with", axis);
    node.requireMargin(kept - min(sizes[axis].expr(), 1), "an axis has no elements to pad with");
    x = sliceFrom(node, x, axis, max(front * -1, 0), node.sizeOf(kept));
    before[axis] = max(front, 0);
    overhangs[axis] = max(max(front, back), 0);
  }
  return node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Indices at;
    for (auto [axis, size] : llvm::enumerate(x.sizes())) {
      Index index = b.index(axis) - b.size(before[axis]);
      at.push_back(isSymbolic(size) && overhangs[axis] != 0
                       ? sourceOf(b, mode, index, size, overhangs[axis])
                       : sourceOf(b, mode, index, size.bound));
    }
    return x.read(b, at);
  });
}

Expected<Results> pad(Node &node) {
  Tensor x = node.input(0);
  StringRef mode = TRY(node.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  StringRef name = node.has("paddings") ? "paddings" : "pads";
  Tensor list = node.input(1);
  if (!list)
    list = node.integerConstant(DType::Int64, std::ssize(node.integers(name)), node.integers(name));
  if (list.isBounded())
    return node.notKnown(1);
  Shape axes = node.input(3) ? TRY(normalizeAxes(TRY(node.knownIntegers(3)), x.rank()))
                             : axesBetween(0, x.rank());
  if (list.elementCount() != 2 * std::ssize(axes))
    return makeError("it has {0} pads for {1} axes", list.elementCount(), axes.size());

  list = node.reshape(list, {2, std::ssize(axes)});
  SizeExprs before(x.rank());
  Sizes sizes = x.sizes();
  llvm::SmallVector<std::optional<SizeExpr>> pads = TRY(node.integerValues(list));
  for (std::optional<SizeExpr> &amount : pads)
    if (amount && !amount->varies())
      amount = std::clamp(amount->max(), -maxElements, maxElements);
  for (auto [place, axis] : llvm::enumerate(axes)) {
    const std::optional<SizeExpr> &front = pads[place];
    const std::optional<SizeExpr> &back = pads[place + axes.size()];
    if (front == 0 && back == 0)
      continue;
    auto amount = [&, place = place](ElementBuilder &b, int64_t side) {
      return castElement(list.read(b, {side, static_cast<int64_t>(place)}), DType::Int64);
    };
    Size own = sizes[axis];
    sizes[axis] = front && back ? checkedSize(node, own.expr() + *front + *back)
                                : TRY(node.computeSize([&](ElementBuilder &b) {
                                    Val upToEnd = amount(b, 0) + own.read(b);
                                    return upToEnd + amount(b, 1);
                                  }));
    TRY(checkShape(sizes[axis].bound));
    int64_t farthest = std::min(sizes[axis].bound + own.bound, maxElements);
    before[axis] = front ? *front
                         : TRY(node.computeInteger([&](ElementBuilder &b) { return amount(b, 0); },
                                                   {-own.bound, farthest}));
  }
  TRY(checkShape(sizes.bounds()));
  if (mode != "constant")
    return padFromInside(node, mode, before, sizes);

  bool hasValue = node.input(2) && node.input(2).elementCount() > 0;
  Tensor value = hasValue ? TRY(node.scalar(2)) : Tensor();
  // Passes recognise a padded read by its constant.
  std::optional<double> known;
  if (!value || (isFloat(x.dtype) && node.isConstant(value)))
    known = value ? TRY(node.knownReal(2)) : node.real("value", 0);
  return padWith(node, x, before, sizes, [&](ElementBuilder &b) {
    return known ? b.floating(*known, x.elementType()) : value.read(b);
  });
}

constexpr Operator operators[] = {
    {"Pad", 1, "T|iTi", "mode paddings pads value", pad, "Constant `axes`"},
};

} // namespace

ArrayRef<Operator> paddingOperators() { return operators; }

} // namespace castnn::onnx
