// Pools over sliding windows and over whole maps.
#include "compiler/import/operators/Window.h"

namespace castnn::onnx {
namespace {

using graph::Combiner;

Expected<Window> readPoolWindow(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRankAtLeast(x, "the input", 3));
  TRY(node.require("kernel_shape"));
  Shape taps = TRY(node.sizes("kernel_shape", x.rank() - 2, 1));
  TRY(checkShape(taps));
  Window window = TRY(readWindow(node, x, taps));
  TRY(checkShape((x.sizes().slice(0, 2) + window.output).bounds()));
  return window;
}

/// Where in `x` each window first has its maximum, as a position in the flattened tensor.
Tensor placesOfMaxima(Node &node, const Tensor &x, const Tensor &maxima, const Window &window) {
  auto tapAt = [&](ElementBuilder &b, ArrayRef<Index> output, ArrayRef<Index> taps) {
    Indices at(output.take_front(2));
    for (int64_t dim = 0; dim < window.rank(); ++dim)
      at.push_back(window.inputAt(dim, output[dim + 2], taps[dim]) - b.size(window.shift(dim)));
    return at;
  };
  auto candidate = [&](ElementBuilder &b) {
    ArrayRef<Index> output = ArrayRef(b.indices()).take_front(x.rank());
    ArrayRef<Index> taps = ArrayRef(b.indices()).drop_front(x.rank());
    Indices at = tapAt(b, output, taps);
    Val maximum = maxima.read(b, output);
    Val element = x.read(b, at, maximum);
    Val matches = element == maximum;
    matches = matches | (element != element);
    for (auto [index, size] : llvm::zip_equal(at, x.sizes()))
      matches = matches & b.inRange(index, size.index(b));
    Val tap = toInt64(b, linearize(taps, window.taps));
    return select(matches, tap, tap.like(product(window.taps) - 1));
  };
  auto flatten = [&](ElementBuilder &b, Val tap) {
    Indices taps = delinearize(toIndex(b, tap, product(window.taps)), window.taps);
    Indices at = tapAt(b, b.indices(), taps);
    Sizes shape = x.sizes();
    if (node.flag("storage_order")) {
      std::reverse(at.begin() + 2, at.end());
      std::reverse(shape.begin() + 2, shape.end());
    }
    if (!shape.isBounded())
      return toInt64(b, linearize(at, shape.bounds()));
    Val position = toInt64(b, 0);
    for (auto [size, index] : llvm::zip_equal(shape, at))
      position = position * size.read(b) + toInt64(b, index);
    return position;
  };
  return node.reduce(DType::Int64, maxima.sizes(), Combiner::Min, window.taps, candidate, flatten);
}

Expected<Results> maxPool(Node &node) {
  Window window = TRY(readPoolWindow(node));
  DType dtype = node.input(0).dtype;
  if (!isFloat(dtype) && bitsOf(dtype) > 16)
    return makeError("the type {0} is not supported", nameOf(dtype));
  // A float holds these integers exactly, and has the fast kernel.
  Tensor x = isFloat(dtype) ? node.input(0) : node.cast(node.input(0), DType::Float);
  Tensor maxima = pool(node, Combiner::Max, x, window);
  Results results = node.cast(maxima, dtype);
  if (node.wants(1))
    results.push_back(placesOfMaxima(node, x, maxima, window));
  return results;
}

/// How many taps of each window count toward its average; null if all do.
Tensor tapCounts(Node &node, const Tensor &x, const Window &window) {
  bool countsPads = node.flag("count_include_pad");
  // Both are counted from where the shifted input starts.
  auto begin = [&](int64_t dim) {
    return countsPads ? -window.padsBefore[dim] : window.shift(dim);
  };
  auto end = [&](int64_t dim) {
    return x.size(dim + 2).expr() + window.shift(dim) + (countsPads ? window.padsAfter[dim] : 0);
  };
  if (llvm::all_of(llvm::seq(window.rank()), [&](int64_t dim) {
        SizeExpr positions = window.output[dim].expr();
        SizeExpr last = (positions - 1) * window.strides[dim] +
                        window.inputAt(dim, 0, window.taps[dim] - 1).constant();
        SizeExpr excess = (last + 1 - end(dim)) * (positions.varies() ? min(positions, 1) : 1);
        return -window.padsBefore[dim] >= begin(dim).max() && excess.max() <= 0;
      }))
    return {};
  return node.map(x.dtype, window.output, [&](ElementBuilder &b) {
    Val count = b.value(1);
    for (int64_t dim = 0; dim < window.rank(); ++dim) {
      auto tapsBelow = [&](const SizeExpr &limit) {
        Index distance = b.size(limit) - window.inputAt(dim, b.index(dim), 0);
        Index taps = (distance + (window.dilations[dim] - 1)) / window.dilations[dim];
        return b.min(b.max(taps, 0), window.taps[dim]);
      };
      Index skipped = tapsBelow(begin(dim));
      count = count * b.value(tapsBelow(end(dim)) - skipped);
    }
    return convert(count, x.elementType());
  });
}

Expected<Results> averagePool(Node &node) {
  Window window = TRY(readPoolWindow(node));
  Tensor counts = tapCounts(node, node.input(0), window);
  return pool(node, Combiner::Sum, node.input(0), window,
              [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                return counts ? sum / counts.read(b, at.drop_front(2)) : sum / product(window.taps);
              });
}

Val raise(Val x, int64_t p) { return p == 1 ? abs(x) : p == 2 ? x * x : pow(abs(x), p); }
Val root(Val x, int64_t p) {
  return p == 1 ? x : p == 2 ? sqrt(x) : pow(x, 1 / static_cast<double>(p));
}

Expected<Results> lpPool(Node &node) {
  Window window = TRY(readPoolWindow(node));
  int64_t p = TRY(node.size("p", 2, 1));
  Tensor powers = node.map(node.input(0).dtype, node.input(0), [&](Val x) { return raise(x, p); });
  return pool(node, Combiner::Sum, powers, window,
              [&](ElementBuilder &, ArrayRef<Index>, Val sum) { return root(sum, p); });
}

Expected<Shape> spatialAxes(const Tensor &x) {
  TRY(expectRankAtLeast(x, "the input", 2));
  return axesBetween(2, x.rank());
}

Expected<Results> globalAveragePool(Node &node) {
  Tensor x = node.input(0);
  return node.reduceAxes(x, TRY(spatialAxes(x)), true, Combiner::Sum, nullptr,
                         [&](ElementBuilder &b, Val sum) {
                           return sum / convert(x.sizes().slice(2).count(b), sum.type());
                         });
}

Expected<Results> globalMaxPool(Node &node) {
  return node.reduceAxes(node.input(0), TRY(spatialAxes(node.input(0))), true, Combiner::Max);
}

Expected<Results> globalLpPool(Node &node) {
  int64_t p = TRY(node.size("p", 2, 1));
  return node.reduceAxes(
      node.input(0), TRY(spatialAxes(node.input(0))), true, Combiner::Sum,
      [&](ElementBuilder &, Val x, ArrayRef<Index>) { return raise(x, p); },
      [&](ElementBuilder &, Val sum) { return root(sum, p); });
}

constexpr Operator operators[] = {
    {"AveragePool", 1, "F",
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", averagePool},
    {"GlobalAveragePool", 1, "F", "", globalAveragePool},
    {"GlobalLpPool", 2, "F", "p", globalLpPool},
    {"GlobalMaxPool", 1, "F", "", globalMaxPool},
    {"LpPool", 2, "F", "auto_pad ceil_mode dilations kernel_shape p pads strides", lpPool},
    {"MaxPool", 1, "N", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
     maxPool},
};

} // namespace

ArrayRef<Operator> poolingOperators() { return operators; }

} // namespace castnn::onnx
