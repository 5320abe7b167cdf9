// Operators that read an image between its pixels, at positions that are computed at run time.
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Summation.h"
#include "compiler/import/operators/Window.h"

#include <cmath>

namespace castnn::onnx {
namespace {

/// One pixel's part in a sample, along one axis or along several.
struct Tap {
  /// Always in range.
  Indices at;
  Val weight;
  /// False for a pixel of the zero padding.
  Val exists;
};
using Taps = llvm::SmallVector<Tap, 4>;

Val toReal(ElementBuilder &b, const Index &index, const Tensor &like) {
  return convert(b.value(index), like.elementType());
}

/// The position of the last pixel of an axis, as a number of the type of `like`.
Val lastPixel(ElementBuilder &b, const Size &size, Val like) {
  return sizeAs(b, max(size.expr() - 1, 0), like.type());
}

/// `pixel` is a whole number or not finite.
Tap tapAt(ElementBuilder &b, Val pixel, Val weight, const Size &size) {
  Val natural = max(pixel, 0);
  Val clamped = min(natural, lastPixel(b, size, pixel));
  Val index = min(castElement(clamped, DType::Int32), size.bound - 1);
  return {{toIndex(b, index, size)}, weight, clamped == pixel};
}

/// Cubic convolution with a coefficient of -0.75, for a distance of at most 1 and of 1 to 2.
Val cubicNear(Val x) { return (x * 1.25 - 2.25) * x * x + 1; }
Val cubicFar(Val x) { return (((x - 5) * x + 8) * x - 4) * -0.75; }

/// `confine` moves a pixel that lies outside the image to the one that stands for it.
Taps tapsAround(ElementBuilder &b, Val position, const Size &size, bool cubic = false,
                function_ref<Val(Val)> confine = nullptr) {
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

/// Combines the weighted pixels of `x`, whose axes are those of `plane` and then one for each of
/// `axes`.
Val sample(ElementBuilder &b, const Tensor &x, const Indices &plane, ArrayRef<Taps> axes,
           graph::Combiner combiner = graph::Combiner::Sum) {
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

/// A sample is unrolled, and has a number of corners that is exponential in the rank.
Error checkImage(Node &node, const Tensor &x) {
  if (x.rank() < 3 || x.rank() > 5 || product(x.shape().drop_front(2)) == 0)
    return makeError(
        "the input must be an image with 1 to 3 axes, whose sizes are not 0, but is {0}", x.str());
  for (const Size &size : x.sizes().slice(2))
    node.requireMargin(size.expr() - 1, "the image has no pixels");
  return Error::success();
}

/// How GridSample turns a coordinate between -1 and 1 into taps.
struct GridRule {
  Taps taps(ElementBuilder &b, Val coordinate, const Size &size) const {
    auto confine = [&](Val position) { return confined(b, position, size); };
    Val span = sizeAs(b, spanOf(size), coordinate.type());
    Val position = alignsCorners ? (coordinate + 1) / 2 * span : ((coordinate + 1) * span - 1) / 2;
    if (mode == "nearest")
      return {tapAt(b, roundEven(confine(position)), position.like(1), size)};
    bool cubic = mode.ends_with("cubic");
    return tapsAround(b, cubic ? position : confine(position), size, cubic, confine);
  }

  /// The distance from -1 to 1, in pixels.
  SizeExpr spanOf(const Size &size) const { return size.expr() - (alignsCorners ? 1 : 0); }

  Val confined(ElementBuilder &b, Val position, const Size &size) const {
    if (padding == "zeros")
      return position;
    if (padding == "reflection" && size.bound > 1) {
      double edge = alignsCorners ? 0 : -0.5;
      Val period = sizeAs(b, max(spanOf(size), 1) * 2, position.type());
      Val distance = abs(position - edge);
      Val phase = distance - floor(distance / period) * period;
      position = min(phase, period - phase) + edge;
    }
    Val natural = max(position, 0);
    return min(natural, lastPixel(b, size, position));
  }

  StringRef mode;
  StringRef padding;
  bool alignsCorners;
};

Expected<Results> gridSample(Node &node) {
  Tensor grid = node.input(1);
  Tensor x = isFloat(node.input(0).dtype) ? node.input(0) : node.cast(node.input(0), grid.dtype);
  GridRule rule{TRY(node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"})),
                TRY(node.choice("padding_mode", {"zeros", "border", "reflection"})),
                node.flag("align_corners")};
  TRY(checkImage(node, x));
  int64_t rank = x.rank() - 2;
  if (grid.rank() != x.rank() || !node.unify(grid.size(0), x.size(0)) ||
      !node.unify(grid.size(-1), rank))
    return makeError("the grid {0} does not suit the input {1}", grid.str(), x.str());
  Sizes sizes = x.sizes().slice(0, 2) + grid.sizes().slice(1, rank + 1);
  grid = TRY(node.conform(grid, "the grid", Sizes{x.size(0)} + sizes.slice(2) + Sizes{rank}));
  TRY(checkShape(sizes.bounds()));
  Tensor y = node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    std::vector<Taps> axes;
    for (int64_t dim = 0; dim < rank; ++dim) {
      // The grid has the last axis's coordinate first.
      Val coordinate = grid.read(b, joined(removed(b.indices(), 1), Index(rank - 1 - dim)));
      axes.push_back(rule.taps(b, convert(coordinate, x.elementType()), x.size(dim + 2)));
    }
    return sample(b, x, {b.index(0), b.index(1)}, axes);
  });
  return node.cast(y, node.input(0).dtype);
}

Expected<Results> affineGrid(Node &node) {
  Tensor theta = node.input(0);
  Sizes shape = TRY(node.givenSizes(1));
  if (shape.size() != 4 && shape.size() != 5)
    return makeError("the size must have 4 or 5 numbers, but has {0}", shape.size());
  int64_t rank = std::ssize(shape) - 2;
  theta = TRY(node.conform(theta, "theta", {shape[0], rank, rank + 1}));
  shape.erase(shape.begin() + 1);
  shape.push_back(rank);
  TRY(checkShape(shape.bounds()));
  return node.map(theta.dtype, shape, [&](ElementBuilder &b) {
    auto entry = [&](int64_t column) {
      return theta.read(b, {b.index(0), b.indices().back(), column});
    };
    Val sum = entry(rank);
    for (int64_t column = 0; column < rank; ++column) {
      SizeExpr size = shape[rank - column].expr();
      Val fromCenter = toReal(b, b.index(rank - column) * 2 - b.size(size - 1), theta);
      Val span = sizeAs(b, node.flag("align_corners") ? max(size - 1, 1) : size, sum.type());
      sum = fma(fromCenter / span, entry(column), sum);
    }
    return sum;
  });
}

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

/// `axis` is 2 for the height and 3 for the width. The domain has the channels last.
Bin binOf(Node &node, ElementBuilder &b, const Sizes &sizes, int64_t axis, bool halfPixel) {
  Tensor regions = node.input(1);
  auto edge = [&](int64_t first) {
    // A region is x1, y1, x2, y2.
    Val given = regions.read(b, {b.index(0), first + 3 - axis});
    return given * node.real("spatial_scale", 1) - (halfPixel ? 0.5 : 0.0);
  };
  Val start = edge(0);
  Val whole = edge(2) - start;
  Val length = (halfPixel ? whole : max(whole, 1)) / sizes[axis].bound;
  Bin bin{start + toReal(b, b.index(axis - 1), regions) * length, length};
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

/// A few samples are unrolled, so that the channels can be the lanes of a vector.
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

Expected<Results> roiAlign(Node &node) {
  Tensor x = node.input(0);
  Tensor regions = node.input(1);
  TRY(expectRank(x, "the input", 4));
  TRY(checkImage(node, x));
  if (regions.rank() != 2 || regions.sizes()[1] != 4)
    return makeError("the regions {0} must be rows of 4 numbers", regions.str());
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

  Sizes channelsLast = {sizes[0], sizes[2], sizes[3], sizes[1]};
  Tensor y = node.map(x.dtype, channelsLast, [&](ElementBuilder &b) {
    Val matters = sizes[0].covers(b, b.index(0));
    Indices plane = {checkedPosition(b, images.read(b, b.index(0)), x.size(0), matters),
                     b.index(3)};
    Bin down = binOf(node, b, sizes, 2, halfPixel);
    Bin across = binOf(node, b, sizes, 3, halfPixel);
    Val total = overSamples(b, down, combiner, [&](const Taps &rows) {
      return overSamples(b, across, combiner, [&](const Taps &columns) {
        return sample(b, x, plane, {rows, columns}, combiner);
      });
    });
    Val count = down.samples * across.samples;
    return select(count > 0, averages ? total / count : total, total.like(0));
  });
  return node.moveAxis(y, 3, 1);
}

/// Gathers what each tap sees, as N x C x taps x positions, and multiplies the weights by that.
Expected<Results> deformConv(Node &node) {
  Tensor x = node.input(0);
  Tensor filter = node.input(1);
  Tensor offsets = node.input(2);
  Tensor bias = node.input(3);
  Tensor mask = node.input(4);
  int64_t groups = TRY(node.size("group", 1, 1));
  int64_t offsetGroups = TRY(node.size("offset_group", 1, 1));
  TRY(checkImage(node, x));
  if (filter.isBounded())
    return makeError("the weights {0} must have fixed sizes", filter.str());
  Window window = TRY(readConvWindow(node, x, filter, groups));
  x = node.slice(x, 1, 0, filter.dim(1) * groups);
  if (x.dim(1) % offsetGroups != 0 || x.dim(1) == 0)
    return makeError("{0} channels do not make {1} offset groups", x.dim(1), offsetGroups);
  int64_t taps = product(window.taps);
  Size positions = node.count(window.output);
  auto maps = [&](int64_t count) { return Sizes{x.size(0), count} + window.output; };
  offsets = TRY(node.conform(offsets, "the offsets", maps(offsetGroups * taps * window.rank())));
  mask = TRY(node.conform(mask, "the mask", maps(offsetGroups * taps)));
  bias = TRY(node.conform(bias, "the bias", {filter.dim(0)}));
  Sizes sizes = Sizes{x.size(0), x.dim(1), taps} + window.output;
  TRY(checkShape(sizes.bounds()));

  Tensor seen = node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    ArrayRef<Index> output = ArrayRef(b.indices()).drop_front(3);
    Index channel = b.index(1) / (x.dim(1) / offsetGroups) * taps + b.index(2);
    Indices tap = delinearize(b.index(2), window.taps);
    std::vector<Taps> axes;
    for (int64_t dim = 0; dim < window.rank(); ++dim) {
      Val offset = offsets.read(b, joined({b.index(0), channel * window.rank() + dim}, output));
      Val position = toReal(b, window.inputAt(dim, output[dim], tap[dim]), x) + offset;
      axes.push_back(tapsAround(b, position, x.size(dim + 2)));
    }
    Val value = sample(b, x, {b.index(0), b.index(1)}, axes);
    return mask ? value * mask.read(b, joined({b.index(0), channel}, output)) : value;
  });
  int64_t depth = filter.dim(1) * taps;
  Tensor rows = node.reshape(filter, {groups, filter.dim(0) / groups, depth});
  Tensor y = TRY(node.matmul(rows, node.reshape(seen, {x.size(0), groups, depth, positions})));
  y = node.reshape(y, maps(filter.dim(0)));
  if (!bias)
    return y;
  return node.map(x.dtype, y.sizes(),
                  [&](ElementBuilder &b) { return y.read(b) + bias.read(b, b.index(1)); });
}

constexpr Operator operators[] = {
    {"AffineGrid", 20, "Fi", "align_corners", affineGrid},
    {"DeformConv", 19, "FFF|FF", "dilations group kernel_shape offset_group pads strides",
     deformConv, "1 to 3 spatial axes"},
    {"GridSample", 16, "Tf", "align_corners mode padding_mode", gridSample, "1 to 3 spatial axes"},
    {"RoiAlign", 10, "FFi",
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     roiAlign},
};

} // namespace

ArrayRef<Operator> samplingOperators() { return operators; }

} // namespace castnn::onnx
