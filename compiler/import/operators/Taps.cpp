#include "compiler/import/operators/Taps.h"

#include "compiler/import/operators/RangedOperands.h"

namespace castnn::onnx {

/// A float holds every position of an axis up to this size.
constexpr int64_t mostExact = 1 << 24;

Val lastPixel(ElementBuilder &b, const Size &size, Val like) {
  return sizeAs(b, max(size.expr() - 1, 0), like.type());
}

Tap tapAt(ElementBuilder &b, Val pixel, Val weight, const Size &size) {
  // A NaN becomes 0.
  Val natural = select(pixel > 0, pixel, pixel.like(0));
  Val last = lastPixel(b, size, pixel);
  Val clamped = select(natural < last, natural, last);
  Val index = size.bound <= mostExact ? convert(clamped, b.ir().getI32Type())
                                      : min(castElement(clamped, DType::Int32), size.bound - 1);
  return {{toIndex(b, index, size)}, weight, clamped == pixel};
}

/// Cubic convolution with a coefficient of -0.75, for a distance of at most 1 and of 1 to 2.
static Val cubicNear(Val x) { return (x * 1.25 - 2.25) * x * x + 1; }
static Val cubicFar(Val x) { return (((x - 5) * x + 8) * x - 4) * -0.75; }

Taps tapsAround(ElementBuilder &b, Val position, const Size &size, bool cubic,
                function_ref<Val(Val)> confine) {
  Val low = floor(position);
  Val part = position - low;
  Vals weights = {1 - part, part};
  if (cubic)
    weights = {cubicFar(part + 1), cubicNear(part), cubicNear(1 - part), cubicFar(2 - part)};
  Taps taps;
  for (int64_t offset = cubic ? -1 : 0; Val weight : weights) {
    Val pixel = low + offset++;
    taps.push_back(tapAt(b, confine ? confine(pixel) : pixel, weight, size));
  }
  return taps;
}

Val sample(ElementBuilder &b, const Tensor &x, const Indices &plane, ArrayRef<Taps> axes,
           graph::Combiner combiner) {
  Taps corners = {{plane, b.integer(1, x.elementType()), b.boolean(true)}};
  for (const Taps &axis : axes)
    for (const Tap &outer : std::exchange(corners, {}))
      for (const Tap &inner : axis)
        corners.push_back(
            {joined(outer.at, inner.at), outer.weight * inner.weight, outer.exists & inner.exists});
  Val total;
  for (const Tap &corner : corners) {
    Val term = x.read(b, corner.at) * corner.weight;
    term = select(corner.exists, term, term.like(0));
    total = total ? combine(combiner, total, term) : term;
  }
  return total;
}

/// `position` is at least 0, and before the last pixel.
static Taps tapsWithin(ElementBuilder &b, Val position, const Size &size) {
  Val low = convert(position, b.ir().getI32Type());
  Val part = position - floor(position);
  return {{{toIndex(b, low, size)}, 1 - part, b.boolean(true)},
          {{toIndex(b, low + 1, size)}, part, b.boolean(true)}};
}

Val sampleAt(ElementBuilder &b, const Tensor &x, const Indices &plane, ArrayRef<Val> positions,
             bool hasShortcut) {
  Sizes sizes = x.sizes().slice(plane.size());
  auto sampleBy = [&](bool isWithin) {
    std::vector<Taps> axes;
    for (auto [position, size] : llvm::zip_equal(positions, sizes))
      axes.push_back(isWithin ? tapsWithin(b, position, size) : tapsAround(b, position, size));
    return Vals{sample(b, x, plane, axes)};
  };
  Val isWithin = b.boolean(hasShortcut && product(sizes.bounds()) <= mostExact);
  for (auto [position, size] : llvm::zip_equal(positions, sizes)) {
    isWithin = isWithin & (position >= 0);
    isWithin = isWithin & (position < lastPixel(b, size, position));
  }
  return b.branch(isWithin, [&] { return sampleBy(true); }, [&] { return sampleBy(false); })[0];
}

Val toReal(ElementBuilder &b, const Index &index, const Tensor &like) {
  return convert(b.value(index), like.elementType());
}

Tensor sampleInto(Node &node, DType dtype, const Sizes &sizes, const Sizes &tasks,
                  function_ref<void(ElementBuilder &, const Buffer &)> body) {
  if (product(sizes.bounds()) == 0)
    return node.fill(dtype, sizes, 0);
  return node.routine(dtype, sizes, tasks,
                      [&](ElementBuilder &b, ArrayRef<Buffer> out) { body(b, out[0]); })[0];
}

/// A sample is unrolled, and has a number of corners that is exponential in the rank.
Error checkImage(Node &node, const Tensor &x) {
  if (x.rank() < 3 || x.rank() > 5 || product(x.shape().drop_front(2)) == 0)
    return makeError(
        "the input must be an image with 1 to 3 axes, whose sizes are not 0, but is {0}", x.str());
  for (const Size &size : x.sizes().slice(2))
    node.requireMargin(size.expr() - 1, "the image has no pixels");
  return Error::success();
}

} // namespace castnn::onnx
