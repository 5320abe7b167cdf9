// Pad, in all its modes.
#include "compiler/import/Operator.h"
#include "compiler/import/onnx/Limits.h"

namespace castnn::onnx {
namespace {

/// Where position `index`, which may lie outside an axis of `size`, takes its element from.
Index sourceOf(ElementBuilder &b, StringRef mode, const Index &index, int64_t size) {
  if (mode == "constant" || (index.min() >= 0 && index.max() < size))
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

Expected<Results> pad(Node &node) {
  Tensor x = node.input(0);
  StringRef mode = TRY(node.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  Shape pads = TRY(node.integersFrom(node.has("paddings") ? "paddings" : "pads", 1));
  Shape axes = node.input(3) ? TRY(normalizeAxes(TRY(node.knownIntegers(3)), x.rank()))
                             : axesBetween(0, x.rank());
  if (pads.size() != 2 * axes.size())
    return makeError("it has {0} pads for {1} axes", pads.size(), axes.size());

  // Negative pads cut, and come first.
  Shape before(x.rank(), 0);
  Sizes sizes = x.sizes();
  for (auto [place, axis] : llvm::enumerate(axes)) {
    int64_t front = std::clamp(pads[place], -maxElements, maxElements);
    int64_t back = std::clamp(pads[place + axes.size()], -maxElements, maxElements);
    if (front == 0 && back == 0)
      continue;
    if (sizes[axis].extent)
      return makeError("the size of the padded axis {0} depends on the data", axis);
    sizes[axis] = x.dim(axis) + front + back;
    before[axis] = front;
    if (mode == "constant")
      continue;
    int64_t kept = x.dim(axis) + std::min<int64_t>(front, 0) + std::min<int64_t>(back, 0);
    if (kept <= 0 && sizes[axis] != 0)
      return makeError("axis {0} has no elements to pad with", axis);
    x = node.slice(x, axis, std::max<int64_t>(-front, 0), std::max<int64_t>(kept, 0));
    before[axis] = std::max<int64_t>(front, 0);
  }
  TRY(checkShape(sizes.bounds()));

  bool hasValue = node.input(2) && node.input(2).elementCount() > 0;
  Tensor value = hasValue ? TRY(node.scalar(2)) : Tensor();
  // Passes recognise a padded read by its constant.
  std::optional<double> known;
  if (!value || (isFloat(x.dtype) && node.isConstant(value)))
    known = value ? TRY(node.knownReal(2)) : node.real("value", 0);
  return node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Indices at;
    for (int64_t axis = 0; axis < x.rank(); ++axis)
      at.push_back(sourceOf(b, mode, b.index(axis) - before[axis], x.dim(axis)));
    if (mode != "constant")
      return x.read(b, at);
    return x.read(b, at, known ? b.floating(*known, x.elementType()) : value.read(b));
  });
}

constexpr Operator operators[] = {
    {"Pad", 1, "T|iTi", "mode paddings pads value", pad, Bounded::Yes,
     "Constant `pads` and `axes`, along static axes"},
};

} // namespace

ArrayRef<Operator> paddingOperators() { return operators; }

} // namespace castnn::onnx
