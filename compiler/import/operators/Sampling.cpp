// Operators that read an image between its pixels, at positions that are computed at run time.
#include "compiler/emit/Views.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Taps.h"
#include "compiler/import/operators/Window.h"

#include <numeric>

namespace castnn::onnx {
namespace {

/// So many channels fill a vector well enough.
constexpr int64_t leastLanes = 8;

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

/// Whether `x` is the caller's, in NCHW, and is read too little to repay a copy into NHWC.
bool isReadInPlace(const Tensor &x, const Sizes &points) {
  int64_t taps = product(points.slice(1).bounds()) << (x.rank() - 2);
  return llvm::isa<mlir::BlockArgument>(graph::rootOf(x.value)) &&
         rootOffset(x.value).strideOf(1) != 1 && taps < product(x.shape().drop_front(2));
}

/// Vectors run across the channels if there are enough, and else across the points.
Tensor samplePoints(Node &node, const Tensor &x, const Tensor &grid, const GridRule &rule) {
  Sizes points = grid.sizes().slice(0, grid.rank() - 1);
  auto tapsAt = [&](ElementBuilder &b, ArrayRef<Index> point) {
    std::vector<Taps> axes;
    for (int64_t axis = 2; axis < x.rank(); ++axis) {
      // The grid has the last axis's coordinate first.
      Val coordinate = grid.read(b, joined(point, Index(x.rank() - 1 - axis)));
      axes.push_back(rule.taps(b, convert(coordinate, x.elementType()), x.size(axis)));
    }
    return axes;
  };
  if (x.dim(1) >= leastLanes) {
    // A few planes at a time stay in cache.
    constexpr int64_t mostPlanes = 32;
    int64_t planes = std::gcd(x.dim(1), mostPlanes);
    bool inBlocks = isReadInPlace(x, points) && !x.size(1).extent && planes >= leastLanes;
    Size lanes = inBlocks ? planes : x.size(1);
    Sizes tasks = Sizes{points[0], x.dim(1) / lanes.bound} + points.slice(1) + Sizes{lanes};
    auto sampleChannel = [&](ElementBuilder &b, const Buffer &out) {
      Indices point = removed(ArrayRef(b.indices()).drop_back(), 1);
      Index channel = b.index(1) * lanes.bound + b.indices().back();
      out.store(b, joined(point, channel), sample(b, x, {b.index(0), channel}, tapsAt(b, point)));
    };
    Tensor y = sampleInto(node, x.dtype, points + Sizes{x.size(1)}, tasks, sampleChannel);
    return node.moveAxis(y, y.rank() - 1, 1);
  }
  Sizes sizes = x.sizes().slice(0, 2) + points.slice(1);
  return sampleInto(node, x.dtype, sizes, points, [&](ElementBuilder &b, const Buffer &out) {
    std::vector<Taps> axes = tapsAt(b, b.indices());
    b.loop({"channel", 0, x.size(1).index(b)}, [&](const Index &channel) {
      out.store(b, inserted(b.indices(), 1, channel), sample(b, x, {b.index(0), channel}, axes));
    });
  });
}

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

  Sizes points = sizes.slice(2);
  if (!points.isBounded())
    points = {node.count(points)};
  points = Sizes{x.size(0)} + points;
  grid = node.reshape(grid, points + Sizes{rank});
  return node.cast(node.reshape(samplePoints(node, x, grid, rule), sizes), node.input(0).dtype);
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

/// Convolves `seen`, which is N x positions x taps x C, with windows that do not overlap.
Tensor weighTaps(Node &node, const Tensor &seen, const Tensor &filter, const Tensor &bias,
                 int64_t groups) {
  int64_t rank = seen.rank() - 3;
  Window window{Shape(rank, 1), Shape(rank, 1), Shape(rank, 1), Shape(rank, 0)};
  window.taps.back() = window.strides.back() = seen.dim(-2);
  window.padsAfter.assign(rank, 0);
  window.output = seen.sizes().slice(1, rank + 1);
  window.liveTaps.assign(window.taps.begin(), window.taps.end());
  Size line = node.count(seen.sizes().slice(rank, rank + 2));
  Tensor image = node.reshape(seen, seen.sizes().slice(0, rank) + Sizes{line, seen.size(-1)});
  return convolve(node, node.moveAxis(image, rank + 1, 1),
                  node.reshape(filter, filter.sizes().slice(0, 2) + window.taps), window, groups,
                  [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                    return bias ? sum + bias.read(b, at[1]) : sum;
                  });
}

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
  auto maps = [&](int64_t count) { return Sizes{x.size(0), count} + window.output; };
  offsets = TRY(node.conform(offsets, "the offsets", maps(offsetGroups * taps * window.rank())));
  mask = TRY(node.conform(mask, "the mask", maps(offsetGroups * taps)));
  bias = TRY(node.conform(bias, "the bias", {filter.dim(0)}));
  Sizes points = Sizes{x.size(0)} + window.output + Sizes{taps};
  Sizes sizes = points + Sizes{x.dim(1)};
  TRY(checkShape(sizes.bounds()));

  int64_t groupWidth = x.dim(1) / offsetGroups;
  auto see = [&](ElementBuilder &b, const Buffer &out) {
    ArrayRef<Index> point = ArrayRef(b.indices()).drop_back(2);
    ArrayRef<Index> output = point.drop_front().drop_back();
    const Index &group = b.index(point.size());
    Index map = group * taps + point.back();
    Indices tap = delinearize(point.back(), window.taps);
    Vals positions;
    for (int64_t dim = 0; dim < window.rank(); ++dim) {
      Val offset = offsets.read(b, joined({b.index(0), map * window.rank() + dim}, output));
      positions.push_back(toReal(b, window.inputAt(dim, output[dim], tap[dim]), x) + offset);
    }
    Index channel = group * groupWidth + b.indices().back();
    Val value = sampleAt(b, x, {b.index(0), channel}, positions, groupWidth <= leastLanes);
    out.store(b, joined(point, channel),
              mask ? value * mask.read(b, joined({b.index(0), map}, output)) : value);
  };
  Tensor seen = sampleInto(node, x.dtype, sizes, points + Sizes{offsetGroups, groupWidth}, see);
  return weighTaps(node, seen, filter, bias, groups);
}

constexpr Operator operators[] = {
    {"AffineGrid", 20, "Fi", "align_corners", affineGrid},
    {"DeformConv", 19, "FFF|FF", "dilations group kernel_shape offset_group pads strides",
     deformConv, "1 to 3 spatial axes"},
    {"GridSample", 16, "Tf", "align_corners mode padding_mode", gridSample, "1 to 3 spatial axes"},
};

} // namespace

ArrayRef<Operator> samplingOperators() { return operators; }

} // namespace castnn::onnx
