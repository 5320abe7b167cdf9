#include "targets/cpu/generate/conv/PlanarSlab.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/BlockedSum.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/Transposes.h"

using namespace mlir;

namespace castnn::cpu {

Indices unjoined(const PlanarShape &shape, ArrayRef<Index> indices, ArrayRef<int64_t> sizes) {
  return joined(indices.drop_back(shape.joinedDims),
                delinearize(indices.back(), sizes.take_back(shape.joinedDims)));
}

PlanarSlab::PlanarSlab(KernelBuilder &k, graph::ProducerOp op, const PlanarShape &shape,
                       const PlanarSchedule &schedule, int64_t lanes)
    : k(k), op(op), shape(shape), width(lanes), channels(schedule.blockInputs),
      combiner(shape.isPool ? cast<graph::PoolOp>(*op).getCombiner() : graph::Combiner::Sum),
      axes(schedule.slabAxes(shape, lanes)) {
  Shape sizes(llvm::map_range(axes, std::mem_fn(&SlabAxis::size)));
  strides = denseStrides(sizes);
  // Filling the last line, or a tile that crosses lines, may pass its end by less than a vector.
  planeStride = oddCacheLines(product(sizes) +
                              std::max<int64_t>(axes.back().length - axes.back().pitch, 0) + lanes);
  memory = k.scratch("slab", k.f32(), planeStride * channels);
}

Val PlanarSlab::loadInput(const Index &image, const Index &channel, ArrayRef<Index> line,
                          const Index &x, Lanes lanes) const {
  Value input = op->getOperand(0);
  Indices position =
      unjoined(shape, joined(line, x + lanes.index()), graph::shapeOf(input).drop_back());
  Val stored = loadShuffled(k.at(input, joined(joined(image, position), channel)), lanes);
  IntegerAttr zeroPoint = graph::zeroPointOf(op);
  return broadcast(zeroPoint ? centered(stored, zeroPoint, k.f32()) : stored, lanes.width);
}

/// In whole vectors, so what lies after `end` must be written later.
void PlanarSlab::fill(const Pointer &to, const Index &begin, const Index &end) const {
  k.loop({"pad", begin, end, width}, [&](const Index &at) {
    (to + at).storeVector(identityOf(k, combiner, k.f32()), Lanes::full(width));
  });
}

void PlanarSlab::copyLine(const Pointer &line, const Index &firstOutput, LineSource source) const {
  const WindowDim &along = shape.along();
  const SlabAxis &axis = axes.back();
  k.loop({"segment", 0, axis.segments}, [&](const Index &segment) {
    Pointer to = line + segment * axis.pitch;
    Index start = firstOutput * along.stride + segment * along.dilation - along.pad;
    Index begin = k.min(k.max(0, start * -1), axis.length);
    Index end = k.max(k.min(axis.length, along.input - start), begin);
    auto copyAt = [&](const Index &at, Lanes lanes) {
      (to + (at + lanes.index())).store(source(start + at, lanes), lanes);
    };
    auto copyVectors = [&] {
      // The last vector overlaps the one before.
      k.loop({"x", begin, end - width, width},
             [&](const Index &at) { copyAt(at, Lanes::full(width)); });
      copyAt(end - width, Lanes::full(width));
    };
    fill(to, 0, begin);
    k.when(k.less(width - 1, end - begin), copyVectors,
           [&] { k.loop({"x", begin, end}, [&](const Index &at) { copyAt(at, {}); }); });
    fill(to, end, axis.length);
  });
}

void PlanarSlab::copyPooledLine(const Pointer &line, const Index &image, const Index &channel,
                                ArrayRef<Index> output) const {
  Shape window = shape.windowSizes();
  window.pop_back();
  Indices corner;
  Indices firstTaps;
  Indices tapCounts;
  Val isInside = k.boolean(true);
  for (auto [index, dim] : llvm::zip(output.drop_back(), shape.dims)) {
    Index start = corner.emplace_back(index * dim.stride - dim.pad);
    auto firstTapFrom = [&](int64_t edge) {
      return (edge - start + (dim.dilation - 1)) / dim.dilation;
    };
    firstTaps.push_back(k.max(0, firstTapFrom(0)));
    tapCounts.push_back(k.max(k.min(dim.window, firstTapFrom(dim.input)) - firstTaps.back(), 0));
    isInside = isInside & k.less(-1, start) & k.less(start + dim.span(1) - 1, dim.input);
  }
  auto loadTap = [&](ArrayRef<Index> taps, const Index &x, Lanes lanes) {
    Indices at = corner;
    for (auto [index, tap, dim] : llvm::zip(at, taps, shape.dims))
      index += tap * dim.dilation;
    return loadInput(image, channel, at, x, lanes);
  };
  auto combineAll = [&](const Index &x, Lanes lanes) {
    Val total = loadTap(Indices(window.size()), x, lanes);
    for (int64_t tap = 1; tap < product(window); ++tap)
      total = combine(combiner, total, loadTap(delinearize(tap, window), x, lanes));
    return total;
  };
  auto combineThoseInside = [&](const Index &x, Lanes lanes) {
    Val identity = broadcast(identityOf(k, combiner, k.f32()), lanes.width);
    auto combineTap = [&](Indices taps, const Vals &total) {
      for (auto [tap, first] : llvm::zip_equal(taps, firstTaps))
        tap += first;
      return Vals{combine(combiner, total[0], loadTap(taps, x, lanes))};
    };
    return BlockedSum::ofReduction(combiner, k.f32())
        .loopNest(k, "tap", tapCounts, 1, {identity}, combineTap)[0];
  };
  constexpr int64_t mostUnrolledTaps = 27;
  k.when(
      product(window) <= mostUnrolledTaps ? isInside : k.boolean(false),
      [&] { copyLine(line, output.back(), combineAll); },
      [&] { copyLine(line, output.back(), combineThoseInside); });
}

void PlanarSlab::copy(const Index &image, const Index &firstChannel, const Index &count,
                      ArrayRef<Index> corner) {
  Indices loops = {count};
  for (const SlabAxis &axis : llvm::drop_end(axes))
    loops.append({axis.segments, axis.length});
  k.loopNest("y", loops, {}, [&](const Indices &at, const Vals &) {
    Index channel = firstChannel + at[0];
    Pointer line = memory + at[0] * planeStride;
    Indices position(corner);
    Val isInside = k.boolean(true);
    for (auto [number, dim] : llvm::enumerate(llvm::drop_end(shape.dims))) {
      const Index &segment = at[2 * number + 1];
      const Index &step = at[2 * number + 2];
      line = line + (segment * axes[number].pitch + step) * strides[number];
      Index &index = position[number];
      index = step + (shape.isPool ? index : index * dim.stride + segment * dim.dilation - dim.pad);
      isInside = isInside & k.inRange(index, shape.isPool ? dim.output : dim.input);
    }
    auto load = [&](const Index &x, Lanes lanes) {
      return loadInput(image, channel, ArrayRef(position).drop_back(), x, lanes);
    };
    if (shape.isPool)
      k.when(isInside, [&] { copyPooledLine(line, image, channel, position); });
    else
      k.when(
          isInside, [&] { copyLine(line, corner.back(), load); },
          [&] { fill(line, 0, std::max(axes.back().size(), axes.back().length)); });
    return Vals();
  });
}

void PlanarSlab::prefetch(const Index &image, const Index &firstChannel, ArrayRef<Index> corner,
                          const Index &part, int64_t parts) const {
  // Where taps lie apart, earlier blocks have read all but the last.
  Indices start;
  for (auto [index, dim, axis] : llvm::zip_equal(corner, shape.dims, axes)) {
    bool lastOnly = axis.segments > 1 || &dim < &shape.down();
    start.push_back(index * dim.stride - dim.pad + (lastOnly ? dim.span(1) - 1 : 0));
  }
  int64_t lines = axes.end()[-2].length;
  int64_t cacheLines = ceilDiv(axes.back().length, cacheLineFloats);
  int64_t piecesPerLine = std::clamp<int64_t>(parts / (channels * lines), 1, cacheLines);
  int64_t pieceLength = ceilDiv(cacheLines, piecesPerLine) * cacheLineFloats;
  int64_t pieces = channels * lines * piecesPerLine;
  int64_t share = ceilDiv(pieces, parts);

  Value input = op->getOperand(0);
  Indices first = unjoined(shape, start, graph::shapeOf(input).drop_back());
  Pointer origin = k.at(input, joined(joined(image, first), firstChannel));
  Shape inputStrides = stridesOf(input);
  k.loop({"piece", part * share, k.min(part * share + share, pieces)}, [&](const Index &piece) {
    Index offset = dot(delinearize(piece, {channels, lines, piecesPerLine}),
                       {inputStrides.back(), inputStrides.end()[-3], pieceLength});
    k.loop({"ahead", 0, pieceLength, cacheLineFloats},
           [&](const Index &ahead) { (origin + (offset + ahead)).prefetch(); });
  });
}

Val PlanarSlab::load(const Index &channel, const Index &line, const Index &column,
                     ArrayRef<Index> taps) const {
  Index offset = channel * planeStride + column * axes.back().outputDistance +
                 line * (axes.end()[-2].outputDistance * strides.end()[-2]);
  for (auto [tap, axis, stride] : llvm::zip_equal(taps, axes, strides))
    offset += tap * (axis.tapDistance * stride);
  Lanes whole = Lanes::full(width);
  return loadShuffled(memory + (offset + whole.index() * axes.back().outputDistance), whole);
}

} // namespace castnn::cpu
