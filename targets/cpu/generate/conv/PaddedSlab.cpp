#include "targets/cpu/generate/conv/PaddedSlab.h"

#include "targets/cpu/generate/Loops.h"

using namespace mlir;

namespace castnn::cpu {

PaddedSlab::PaddedSlab(Value input, ArrayRef<int64_t> sizes, int64_t channels)
    : input(input), sizes(sizes), channels(channels), isPlanar(stridesOf(input).end()[-2] == 1),
      slabStrides(denseStrides(sizes)) {
  if (!isPlanar)
    for (int64_t &stride : slabStrides)
      stride *= channels;
  slabStrides.push_back(isPlanar ? product(sizes) : 1);
}

/// Sets elements `begin` to `end` of `to`, from the same elements of `from` or else to zero.
static void fillRun(KernelBuilder &k, int64_t width, const Pointer &to, const Pointer &from,
                    const Index &begin, const Index &end) {
  Lanes whole = Lanes::full(width);
  Index vectors = (end - begin) / width;
  k.loop({"vector", 0, vectors}, [&](const Index &vector) {
    Index at = begin + vector * width;
    (to + at).storeVector(from ? (from + at).loadVector(whole) : k.floating(0, to.elementType()),
                          whole);
  });
  k.loop({"element", begin + vectors * width, end}, [&](const Index &at) {
    (to + at).store(from ? (from + at).load() : k.floating(0, to.elementType()));
  });
}

/// `start` is where the line begins in the input, which may be outside it.
void PaddedSlab::copyLine(KernelBuilder &k, int64_t width, const SlabPlacement &placement,
                          const Pointer &line, Indices start) const {
  size_t last = sizes.size();
  const Index &length = placement.sizes.back();
  int64_t unit = slabStrides[last - 1];
  Val inside = k.boolean(true);
  for (size_t dim = 1; dim < last; ++dim)
    inside = inside & k.inRange(start[dim], placement.inputSizes[dim - 1]);

  auto copyInside = [&] {
    Index begin = k.min(k.max(0, start[last] * -1), length);
    Index end = k.max(k.min(length, placement.inputSizes.back() - start[last]), begin);
    Shape inputStrides = stridesOf(input);
    fillRun(k, width, line, {}, 0, begin * unit);
    if (isPlanar || (inputStrides[last] == channels && inputStrides.back() == 1)) {
      fillRun(k, width, line, k.at(input, start), begin * unit, end * unit);
    } else {
      k.loop({"x", begin, end}, [&](const Index &x) {
        forEachVector(k, "channel", channels, width, [&](const Index &channel, Lanes lanes) {
          Indices at = start;
          at[last] += x;
          at.back() += channel + lanes.index();
          (line + (x * unit + channel)).storeVector(k.at(input, at).load(lanes), lanes);
        });
      });
    }
    fillRun(k, width, line, {}, end * unit, length * unit);
  };
  k.when(inside, copyInside, [&] { fillRun(k, width, line, {}, 0, length * unit); });
}

Pointer PaddedSlab::copy(KernelBuilder &k, int64_t width, const SlabPlacement &placement) const {
  Pointer slab =
      k.scratch("padded", graph::typeOf(input).getElementType(), product(sizes) * channels);
  Indices lines(ArrayRef<Index>(placement.sizes).drop_back());
  lines.insert(lines.begin(), isPlanar ? channels : 1);
  k.loopNest("y", lines, {}, [&](const Indices &line, const Vals &) {
    Indices within = joined(ArrayRef(line).drop_front(), {0, line.front()});
    Indices start = placement.origin;
    for (auto [index, step] : llvm::zip_equal(llvm::drop_begin(start), within))
      index += step;
    copyLine(k, width, placement, slab + dot(within, slabStrides), start);
    return Vals();
  });
  return slab;
}

} // namespace castnn::cpu
