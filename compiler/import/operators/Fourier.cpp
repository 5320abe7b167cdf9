// DFT and STFT. A short transform is one matmul with the DFT matrix; a long one splits into two
// shorter ones (Cooley-Tukey). One whose length varies sums each frequency directly.
#include "compiler/import/Operator.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/Phase.h"

#include <cmath>
#include <complex>
#include <numbers>

namespace castnn::onnx {
namespace {

/// Up to so many multiplications for each sample, one matmul is faster than the passes of a split.
constexpr int64_t mostDenseWork = 320;
/// A split gains little from a smaller factor, unless the transform is longer than this.
constexpr int64_t leastFactor = 4;
constexpr int64_t maxDenseLength = 256;

/// How a matmul's rows hold complex numbers. Between the steps of a split all real parts come
/// first, so that each pass is a plain transposition, or runs along whole vectors.
enum class Parts : uint8_t { Interleaved, Planar };

/// Two factors as alike as can be take the least work. A long transform is better off with more
/// steps, and so starts with a small factor.
int64_t firstFactorOf(int64_t length) {
  constexpr int64_t longestInTwoSteps = 2048;
  constexpr int64_t smallFactor = 16;
  auto largestUpTo = [&](int64_t factor) {
    while (length % factor != 0)
      --factor;
    return factor;
  };
  if (length > longestInTwoSteps && largestUpTo(smallFactor) >= leastFactor)
    return largestUpTo(smallFactor);
  return largestUpTo(static_cast<int64_t>(std::sqrt(length)));
}

/// Works on rows x length x parts, where a real number has one part and a complex one has two.
class Transform {
public:
  Transform(Node &node, bool isInverse) : node(node), isInverse(isInverse) {}

  /// The frequencies, or the lower half of them, which are complex and not scaled.
  Expected<Tensor> spectrum(const Tensor &x, bool isOneSided);

private:
  std::complex<double> root(int64_t power, int64_t length) const;
  Tensor direct(const Tensor &x, const Size &bins);
  /// The first `bins` frequencies, for a static length.
  Expected<Tensor> apply(const Tensor &x, int64_t bins, Parts parts);
  Expected<Tensor> dense(const Tensor &x, int64_t bins, Parts parts);
  Expected<Tensor> split(const Tensor &x, int64_t bins, int64_t first);

  Node &node;
  bool isInverse;
};

/// Exact at quarter turns, so that what should cancel does.
std::complex<double> Transform::root(int64_t power, int64_t length) const {
  power %= length;
  double turns = static_cast<double>(power) / static_cast<double>(length);
  std::complex<double> z = std::polar(1.0, (isInverse ? 2 : -2) * std::numbers::pi * turns);
  return 4 * power % length == 0 ? std::complex(std::round(z.real()), std::round(z.imag())) : z;
}

Expected<Tensor> Transform::dense(const Tensor &x, int64_t bins, Parts parts) {
  int64_t depth = x.dim(1) * x.dim(2);
  if (depth * bins > maxFoldedElements / 2)
    return makeError("the length has the prime factor {0}, which is too large", x.dim(1));
  bool isPlanar = parts == Parts::Planar;
  std::vector<double> basis(depth * 2 * bins);
  for (int64_t row = 0; row < depth; ++row) {
    int64_t part = isPlanar ? row / x.dim(1) : row % x.dim(2);
    int64_t sample = isPlanar ? row % x.dim(1) : row / x.dim(2);
    std::complex<double> unit = part == 0 ? 1.0 : std::complex(0.0, 1.0);
    for (int64_t bin = 0; bin < bins; ++bin) {
      std::complex<double> z = unit * root(sample * bin, x.dim(1));
      double *entry = &basis[row * 2 * bins + (isPlanar ? bin : 2 * bin)];
      entry[0] = z.real();
      entry[isPlanar ? bins : 1] = z.imag();
    }
  }
  Tensor matrix = node.floatConstant(x.dtype, {depth, 2 * bins}, basis);
  Tensor rows = node.reshape(isPlanar ? node.moveAxis(x, 2, 1) : x, {x.dim(0), depth});
  Tensor y = TRY(node.matmul(rows, matrix));
  return isPlanar ? node.moveAxis(node.reshape(y, {x.dim(0), 2, bins}), 1, 2)
                  : node.reshape(y, {x.dim(0), bins, 2});
}

/// The Cooley-Tukey step: with a row as a matrix of `first` x `second`, transform its columns,
/// multiply by the twiddle factors, transform its rows, and read it column by column.
Expected<Tensor> Transform::split(const Tensor &x, int64_t bins, int64_t first) {
  int64_t rows = x.dim(0);
  int64_t second = x.dim(1) / first;
  Tensor columns = node.moveAxis(node.reshape(x, {rows, first, second, x.dim(2)}), 1, 2);
  columns = node.reshape(columns, {rows * second, first, x.dim(2)});
  Tensor inner = TRY(apply(columns, first, Parts::Planar));

  // With the twiddle factors as planes of -sin, cos and sin, both parts have one formula.
  std::vector<double> entries(3 * x.dim(1));
  for (int64_t place = 0; place < x.dim(1); ++place) {
    std::complex<double> z = root(place / first * (place % first), x.dim(1));
    entries[place] = -z.imag();
    entries[x.dim(1) + place] = z.real();
    entries[2 * x.dim(1) + place] = z.imag();
  }
  Tensor turns = node.floatConstant(x.dtype, {3, second, first}, entries);
  Tensor turned = node.map(x.dtype, {rows, second, 2, first}, [&](ElementBuilder &b) {
    auto term = [&](int64_t part) {
      Val element = inner.read(b, {b.index(0) * second + b.index(1), b.index(3), part});
      return element * turns.read(b, {b.index(2) + 1 - part, b.index(1), b.index(3)});
    };
    Val fromReal = term(0);
    return fromReal + term(1);
  });
  turned = node.reshape(node.moveAxis(turned, 3, 1), {rows * first, second, 2});
  Tensor outer = TRY(apply(turned, ceilDiv(bins, first), Parts::Planar));
  return node.view(outer, {rows, bins, 2}, [&](ArrayRef<Index> at) {
    return Indices{at[0] * first + at[1] % first, at[1] / first, at[2]};
  });
}

Expected<Tensor> Transform::apply(const Tensor &x, int64_t bins, Parts parts) {
  int64_t length = x.dim(1);
  TRY(checkShape({x.dim(0), length, 2}));
  if (length > maxFoldedElements / 4)
    return makeError("a length of {0} is too large", length);
  int64_t factor = firstFactorOf(length);
  bool splits =
      2 * x.dim(2) * bins > mostDenseWork && factor >= (length <= maxDenseLength ? leastFactor : 2);
  return splits ? split(x, bins, factor) : dense(x, bins, parts);
}

Tensor Transform::direct(const Tensor &x, const Size &bins) {
  Size length = x.size(1);
  // Each root of unity is a 2 x 2 matrix, from the part of a term to the part of the result.
  Tensor roots = node.map(x.dtype, {length, 2, 2}, [&](ElementBuilder &b) {
    Val power = convert(toInt64(b, b.index(0)), x.elementType());
    Val turns = power / convert(length.read(b), power.type());
    Val angle = (turns - roundEven(turns)) * ((isInverse ? 2 : -2) * std::numbers::pi);
    Val cosine = mathOp("cos", angle);
    Val sine = mathOp("sin", angle);
    Val crossed = select(b.less(b.index(1), b.index(2)), sine, -sine);
    return select(b.value(b.index(1)) == b.value(b.index(2)), cosine, crossed);
  });
  auto term = [&](ElementBuilder &b) {
    Val frequency = toInt64(b, b.index(1));
    Val power = frequency * toInt64(b, b.index(3));
    Index place = toIndex(b, power % max(length.read(b), 1), length);
    Val element = x.read(b, {b.index(0), b.index(3), b.index(4)});
    return element * roots.read(b, {place, b.index(4), b.index(2)});
  };
  return node.reduce(x.dtype, {x.size(0), bins, 2}, graph::Combiner::Sum, x.sizes().slice(1), term);
}

Expected<Tensor> Transform::spectrum(const Tensor &x, bool isOneSided) {
  Size length = x.size(1);
  Size bins = isOneSided ? node.sizeOf(length.expr() / 2 + 1) : length;
  return markedAsSpectrum(length.extent ? direct(x, bins)
                                        : TRY(apply(x, bins.bound, Parts::Interleaved)));
}

Error checkSignal(const Tensor &x) {
  if (x.rank() < 2 || (x.size(-1) != 1 && x.size(-1) != 2))
    return makeError("the last axis of {0} must hold a real or a complex number", x.str());
  return Error::success();
}

/// The rows' element at `position`, which may lie past their end and then gives 0.
Val readOrZero(ElementBuilder &b, const Tensor &rows, const Index &position) {
  Val zero = b.integer(0, rows.elementType());
  Size length = rows.size(1);
  if (!length.extent)
    return rows.read(b, replaced(b.indices(), 1, position), zero);
  Index inside = toIndex(b, max(b.value(position), 0), length);
  Val element = rows.read(b, replaced(b.indices(), 1, inside));
  return select(length.covers(b, position), element, zero);
}

/// The whole spectrum of a real signal from its lower half: the rest is its conjugate, mirrored.
Tensor mirrorSpectrum(Node &node, const Tensor &half, const Size &length) {
  return node.map(half.dtype, {half.dim(0), length, half.dim(2)}, [&](ElementBuilder &b) {
    Index mirrored = length.index(b) - b.index(1);
    Val element = readOrZero(b, half, b.min(b.index(1), mirrored));
    return select(b.less(mirrored, b.index(1)) & b.less(0, b.index(2)), -element, element);
  });
}

Tensor cutOrPad(Node &node, const Tensor &x, const Size &length) {
  if ((x.size(1).expr() - length.expr()).min() >= 0 && length.bound <= x.dim(1))
    return node.slice(x, 1, 0, length);
  return node.map(x.dtype, {x.dim(0), length, x.dim(2)},
                  [&](ElementBuilder &b) { return readOrZero(b, x, b.index(1)); });
}

Expected<SizeExpr> lengthOperand(Node &node, size_t index, const SizeExpr &fallback) {
  if (!TRY(node.scalar(index)))
    return fallback;
  return TRY(node.givenSizes(index))[0].expr();
}

Expected<Results> dft(Node &node) {
  Tensor x = node.input(0);
  TRY(checkSignal(x));
  int64_t given = TRY(node.knownInteger(2, node.integer("axis", node.opset() < 20 ? 1 : -2)));
  int64_t axis = TRY(normalizeAxis(given, x.rank()));
  int64_t last = x.rank() - 2;
  if (axis > last)
    return makeError("the last axis holds the parts of a number, and cannot be transformed");
  bool isInverse = node.flag("inverse");
  bool isOneSided = node.flag("onesided");
  bool givesReals = isInverse && isOneSided;
  SizeExpr points = x.size(axis).expr();
  points = TRY(lengthOperand(node, 1, givesReals ? (points - 1) * 2 : points));
  if (points.max() < 1)
    return makeError("the length must be at least 1, but is {0}", points.max());
  node.requireMargin(points - 1, "the length must be at least 1");
  Size length = node.sizeOf(points);

  // The batch is joined at its bounds: a row of junk only gives junk.
  x = node.moveAxis(x, axis, last);
  Sizes batch = x.sizes().slice(0, last);
  Sizes allRows = batch.bounds();
  Sizes row = x.sizes().slice(last);
  Tensor rows = node.reshape(x.withSizes(allRows + row), Sizes{node.count(allRows)} + row);
  TRY(checkShape({rows.dim(0), length.bound, 2}));
  rows = givesReals ? mirrorSpectrum(node, rows, length) : cutOrPad(node, rows, length);
  Tensor y = TRY(Transform(node, isInverse).spectrum(rows, isOneSided && !isInverse));
  if (isInverse) {
    Tensor sums = node.slice(y, 2, 0, givesReals ? 1 : 2);
    y = node.map(y.dtype, sums.sizes(), [&](ElementBuilder &b) {
      Val sum = sums.read(b);
      return sum / convert(length.read(b), sum.type());
    });
  }
  row = y.sizes().slice(1);
  return node.moveAxis(node.reshape(y, allRows + row).withSizes(batch + row), last, axis);
}

Expected<Results> stft(Node &node) {
  // Some exporters leave out a real signal's last axis.
  Tensor x = node.input(0).rank() == 2 ? node.unsqueeze(node.input(0), 2) : node.input(0);
  Tensor window = node.input(2);
  TRY(expectRank(x, "the signal", 3));
  TRY(checkSignal(x));
  int64_t step = TRY(node.knownInteger(1));
  SizeExpr samples = x.size(1).expr();
  SizeExpr points =
      TRY(lengthOperand(node, 3, window ? productOf(window.sizes().exprs()) : samples));
  if (step < 1 || step > maxElements || points.max() < 1 || points.min() > x.dim(1))
    return makeError("frames of {0} in steps of {1} do not suit {2}", points.range().str(), step,
                     x.str());
  node.requireMargin(min(points - 1, samples - points), "a frame does not fit the signal");
  Size length = node.sizeOf(points);
  window = TRY(node.conform(window, "the window", {length}));
  Sizes batch = {x.size(0), node.sizeOf((samples - points) / step + 1)};
  Sizes allRows = batch.bounds();
  Sizes row = {length, x.dim(2)};
  TRY(checkShape((allRows + row).bounds()));

  Tensor frames = node.map(x.dtype, allRows + row, [&](ElementBuilder &b) {
    // The last of the shortest frames starts too late for the longest.
    Val element = x.read(b, {b.index(0), b.index(1) * step + b.index(2), b.index(3)},
                         length.extent ? b.integer(0, x.elementType()) : Val());
    return window ? element * window.read(b, b.index(2)) : element;
  });
  Tensor rows = node.reshape(frames, Sizes{node.count(allRows)} + row);
  Tensor y = TRY(Transform(node, false).spectrum(rows, node.flag("onesided", true)));
  row = y.sizes().slice(1);
  return node.reshape(y, allRows + row).withSizes(batch + row);
}

constexpr Operator operators[] = {
    {"DFT", 17, "F|ii", "axis inverse onesided", dft,
     "Constant `axis`; no prime factor of a fixed length above 4,096; a length that varies "
     "costs its square"},
    {"STFT", 17, "Fi|Fi", "onesided", stft,
     "Constant `frame_step`; a `frame_length` that varies costs its square"},
};

} // namespace

ArrayRef<Operator> fourierOperators() { return operators; }

} // namespace castnn::onnx
