// Operators that pool regions of interest.
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Summation.h"
#include "compiler/import/operators/Taps.h"

namespace castnn::onnx {
namespace {

/// One output's share of a region along one axis, where it takes `samples` evenly.
struct Bin {
  Taps taps(ElementBuilder &b, const Index &number) const {
    Val position = start + (convert(b.value(number), start.type()) + 0.5) * length / samples;
    Val natural = max(position, 0);
    Taps taps = tapsAround(b, min(natural, lastPixel(b, size, position)), size);
    Val isNear = (position >= -1) & (position <= sizeAs(b, size.expr(), position.type()));
    for (Tap &tap : taps)
      tap.exists = tap.exists & isNear;
    return taps;
  }

  Val start;
  Val length;
  Val samples;
  Index trips;
  Size size;
};

/// The bin of the output at `at`. `axis` is 2 for the height and 3 for the width.
Bin binOf(Node &node, ElementBuilder &b, const Sizes &sizes, ArrayRef<Index> at, int64_t axis,
          bool halfPixel) {
  Tensor regions = node.input(1);
  auto edge = [&](int64_t first) {
    // A region is x1, y1, x2, y2.
    Val given = regions.read(b, {b.index(0), first + 3 - axis});
    return given * node.real("spatial_scale", 1) - (halfPixel ? 0.5 : 0.0);
  };
  Val start = edge(0);
  Val whole = edge(2) - start;
  Val length = (halfPixel ? whole : max(whole, 1)) / sizes[axis].bound;
  Bin bin{start + toReal(b, at[axis], regions) * length, length};
  bin.size = node.input(0).size(axis);
  if (int64_t ratio = node.integer("sampling_ratio", 0); ratio > 0) {
    bin.samples = length.like(ratio);
    bin.trips = ratio;
    return bin;
  }
  // A region far larger than the image fails the run, which would otherwise take hours.
  constexpr int64_t spareSamples = 1024;
  int64_t most = bin.size.bound + spareSamples;
  bin.samples = select(sizes[0].covers(b, b.index(0)), max(ceil(length), 0), length.like(0));
  bin.samples = b.guard(bin.samples <= most, bin.samples, graph::Fault::InvalidValue);
  bin.trips = toIndex(b, bin.samples, most + 1);
  return bin;
}

/// A few samples are unrolled, so that their taps are found once for all channels.
Val overSamples(ElementBuilder &b, const Bin &bin, graph::Combiner combiner,
                function_ref<Val(const Taps &)> term) {
  constexpr int64_t mostUnrolled = 2;
  std::optional<int64_t> count = bin.trips.asConstant();
  if (!count || *count > mostUnrolled)
    return accumulate(b, "sample", bin.trips, combiner, bin.start.type(),
                      [&](const Index &number) { return term(bin.taps(b, number)); });
  Val total = term(bin.taps(b, 0));
  for (int64_t number = 1; number < *count; ++number)
    total = combine(combiner, total, term(bin.taps(b, number)));
  return total;
}

Error checkOperands(Node &node, int64_t numbersPerRegion) {
  Tensor regions = node.input(1);
  TRY(expectRank(node.input(0), "the input", 4));
  TRY(checkImage(node, node.input(0)));
  if (regions.rank() != 2 || regions.sizes()[1] != numbersPerRegion)
    return makeError("the regions {0} must be rows of {1} numbers", regions.str(),
                     numbersPerRegion);
  return Error::success();
}

Expected<Results> roiAlign(Node &node) {
  Tensor x = node.input(0);
  Tensor regions = node.input(1);
  TRY(checkOperands(node, /*numbersPerRegion=*/4));
  TRY(node.size("sampling_ratio", 0, 0));
  Tensor images = TRY(node.broadcastTo(node.input(2), regions.sizes().slice(0, 1)));
  if (!regions.isBounded())
    TRY(checkConstantRange(node, images, "a batch index", x.dim(0) - 1));
  bool averages = TRY(node.choice("mode", {"avg", "max"})) == "avg";
  constexpr llvm::StringLiteral coordinates = "coordinate_transformation_mode";
  bool halfPixel = node.opset() >= 16;
  if (node.has(coordinates))
    halfPixel = TRY(node.choice(coordinates, {"half_pixel", "output_half_pixel"})) == "half_pixel";
  Sizes sizes = {regions.sizes()[0], x.size(1), TRY(node.size("output_height", 1, 1)),
                 TRY(node.size("output_width", 1, 1))};
  TRY(checkShape(sizes.bounds()));
  graph::Combiner combiner = averages ? graph::Combiner::Sum : graph::Combiner::Max;

  // Vectors run across the channels, or if those are few, across the bins of a row.
  constexpr int64_t leastLanes = 3;
  int64_t channelAxis = x.dim(1) < leastLanes ? 1 : 3;
  Sizes stored = channelAxis == 1 ? sizes : Sizes{sizes[0], sizes[2], sizes[3], sizes[1]};
  auto pool = [&](ElementBuilder &b, const Buffer &out) {
    Indices at = inserted(removed(b.indices(), channelAxis), 1, b.index(channelAxis));
    Val matters = sizes[0].covers(b, b.index(0));
    Indices plane = {checkedPosition(b, images.read(b, b.index(0)), x.size(0), matters), at[1]};
    Bin down = binOf(node, b, sizes, at, 2, halfPixel);
    Bin across = binOf(node, b, sizes, at, 3, halfPixel);
    Val total = overSamples(b, down, combiner, [&](const Taps &rows) {
      return overSamples(b, across, combiner, [&](const Taps &columns) {
        return sample(b, x, plane, {rows, columns}, combiner);
      });
    });
    Val count = down.samples * across.samples;
    out.store(b, b.indices(), select(count > 0, averages ? total / count : total, total.like(0)));
  };
  return node.moveAxis(sampleInto(node, x.dtype, stored, stored, pool), channelAxis, 1);
}

Val roundAwayFromZero(Val x) {
  Val whole = floor(abs(x));
  Val rounded = select(abs(x) - whole >= 0.5, whole + 1, whole);
  return select(x < 0, -rounded, rounded);
}

/// The pixels of one of MaxRoiPool's `bins` along `axis`. The domain has the channels last.
LoopRange pixelsOf(Node &node, ElementBuilder &b, int64_t axis, int64_t bins) {
  Tensor regions = node.input(1);
  Size size = node.input(0).size(axis);
  auto edge = [&](int64_t first) {
    // A region is its image, x1, y1, x2, y2.
    Val given = regions.read(b, {b.index(0), first + 3 - axis});
    return roundAwayFromZero(given * node.real("spatial_scale", 1));
  };
  Val start = edge(1);
  Val length = max(edge(3) - start + 1, 1) / bins;
  auto confined = [&](Val position) {
    Val pixel = max(castElement(position, DType::Int64), 0);
    return toIndex(b, min(pixel, size.read(b)), size.bound + 1);
  };
  Val number = toReal(b, b.index(axis - 1), regions);
  return {"pixel", confined(start + floor(number * length)),
          confined(start + ceil((number + 1) * length))};
}

Expected<Results> maxRoiPool(Node &node) {
  Tensor x = node.input(0);
  Tensor regions = node.input(1);
  TRY(checkOperands(node, /*numbersPerRegion=*/5));
  if (!node.has("pooled_shape"))
    return makeError("it needs 'pooled_shape'");
  Shape bins = TRY(node.sizes("pooled_shape", 2, 1));
  Sizes sizes = {regions.size(0), bins[0], bins[1], x.size(1)};
  TRY(checkShape(sizes.bounds()));

  auto pool = [&](ElementBuilder &b, const Buffer &out) {
    Index image = checkedPosition(b, regions.read(b, {b.index(0), 0}), x.size(0));
    LoopRange rows = pixelsOf(node, b, 2, bins[0]);
    LoopRange columns = pixelsOf(node, b, 3, bins[1]);
    Vals least = {identityOf(b, graph::Combiner::Max, x.elementType())};
    Val largest = b.loop(rows, least, [&](const Index &row, const Vals &above) {
      return b.loop(columns, above, [&](const Index &column, const Vals &before) {
        return Vals{max(before[0], x.read(b, {image, b.index(3), row, column}))};
      });
    })[0];
    Val hasRows = b.less(rows.begin, rows.end);
    out.store(b, b.indices(),
              select(hasRows & b.less(columns.begin, columns.end), largest, largest.like(0)));
  };
  return node.moveAxis(sampleInto(node, x.dtype, sizes, sizes, pool), 3, 1);
}

constexpr Operator operators[] = {
    {"MaxRoiPool", 1, "FF", "pooled_shape spatial_scale", maxRoiPool},
    {"RoiAlign", 10, "FFi",
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     roiAlign},
};

} // namespace

ArrayRef<Operator> roiOperators() { return operators; }

} // namespace castnn::onnx
