// DFT and STFT. A short transform is one matmul with the DFT matrix; a long one splits into two
// shorter ones (Cooley-Tukey).
#include "compiler/import/Operator.h"
#include "compiler/import/onnx/Limits.h"

#include <cmath>
#include <complex>
#include <numbers>

namespace castnn::onnx {
namespace {

/// Up to this length, one dense matmul is faster than the passes of a split.
constexpr int64_t maxDenseLength = 256;

/// Works on rows x length x parts, where a real number has one part and a complex one has two.
class Transform {
public:
  Transform(Node &node, bool isInverse) : node(node), isInverse(isInverse) {}

  /// The first `bins` frequencies, which are complex and not scaled.
  Expected<Tensor> apply(const Tensor &x, int64_t bins);

private:
  std::complex<double> root(int64_t power, int64_t length) const;
  Expected<Tensor> dense(const Tensor &x, int64_t bins);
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

Expected<Tensor> Transform::dense(const Tensor &x, int64_t bins) {
  int64_t depth = x.dim(1) * x.dim(2);
  if (depth * bins > maxFoldedElements / 2)
    return makeError("the length has the prime factor {0}, which is too large", x.dim(1));
  std::vector<double> basis;
  for (int64_t row = 0; row < depth; ++row) {
    std::complex<double> unit = row % x.dim(2) == 0 ? 1.0 : std::complex(0.0, 1.0);
    for (int64_t bin = 0; bin < bins; ++bin) {
      std::complex<double> z = unit * root(row / x.dim(2) * bin, x.dim(1));
      basis.insert(basis.end(), {z.real(), z.imag()});
    }
  }
  Tensor matrix = node.floatConstant(x.dtype, {depth, 2 * bins}, basis);
  Tensor y = TRY(node.matmul(node.reshape(x, {x.dim(0), depth}), matrix));
  return node.reshape(y, {x.dim(0), bins, 2});
}

/// The Cooley-Tukey step: with a row as a matrix of `first` x `second`, transform its columns,
/// multiply by the twiddle factors, transform its rows, and read it column by column.
Expected<Tensor> Transform::split(const Tensor &x, int64_t bins, int64_t first) {
  int64_t rows = x.dim(0);
  int64_t second = x.dim(1) / first;
  Tensor columns = node.moveAxis(node.reshape(x, {rows, first, second, x.dim(2)}), 1, 2);
  Tensor inner = TRY(apply(node.reshape(columns, {rows * second, first, x.dim(2)}), first));

  // Each twiddle factor is a 2 x 2 matrix, so that both parts of the result have one formula.
  std::vector<double> entries;
  for (int64_t place = 0; place < first * second; ++place) {
    std::complex<double> z = root(place / second * (place % second), x.dim(1));
    entries.insert(entries.end(), {z.real(), z.imag(), -z.imag(), z.real()});
  }
  Tensor turns = node.floatConstant(x.dtype, {first, second, 2, 2}, entries);
  Tensor turned = node.map(x.dtype, {rows, first, second, 2}, [&](ElementBuilder &b) {
    auto term = [&](int64_t part) {
      Val element = inner.read(b, {b.index(0) * second + b.index(2), b.index(1), part});
      return element * turns.read(b, {b.index(1), b.index(2), part, b.index(3)});
    };
    return term(0) + term(1);
  });
  Tensor outer = TRY(apply(node.reshape(turned, {rows * first, second, 2}), ceilDiv(bins, first)));
  return node.view(outer, {rows, bins, 2}, [&](ArrayRef<Index> at) {
    return Indices{at[0] * first + at[1] % first, at[1] / first, at[2]};
  });
}

Expected<Tensor> Transform::apply(const Tensor &x, int64_t bins) {
  int64_t length = x.dim(1);
  TRY(checkShape({x.dim(0), length, 2}));
  if (length > maxFoldedElements / 4)
    return makeError("a length of {0} is too large", length);
  auto factor = static_cast<int64_t>(std::sqrt(length));
  while (length % factor != 0)
    --factor;
  return length <= maxDenseLength || factor == 1 ? dense(x, bins) : split(x, bins, factor);
}

Error checkSignal(const Tensor &x) {
  if (x.rank() < 2 || (x.dim(-1) != 1 && x.dim(-1) != 2))
    return makeError("the last axis of {0} must hold a real or a complex number", x.str());
  return Error::success();
}

/// The whole spectrum of a real signal from its lower half: the rest is its conjugate, mirrored.
Tensor mirrorSpectrum(Node &node, const Tensor &half, int64_t length) {
  return node.map(half.dtype, {half.dim(0), length, half.dim(2)}, [&](ElementBuilder &b) {
    Index mirrored = Index(length) - b.index(1);
    Indices at = replaced(b.indices(), 1, b.min(b.index(1), mirrored));
    Val element = half.read(b, at, b.integer(0, half.elementType()));
    return select(b.less(mirrored, b.index(1)) & b.less(0, b.index(2)), -element, element);
  });
}

Tensor cutOrPad(Node &node, const Tensor &x, int64_t length) {
  if (length <= x.dim(1))
    return node.slice(x, 1, 0, length);
  return node.map(x.dtype, {x.dim(0), length, x.dim(2)}, [&](ElementBuilder &b) {
    return x.read(b, b.indices(), b.integer(0, x.elementType()));
  });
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
  int64_t length = TRY(node.knownInteger(1, givesReals ? 2 * (x.dim(axis) - 1) : x.dim(axis)));
  if (length < 1)
    return makeError("the length must be at least 1, but is {0}", length);

  x = node.moveAxis(x, axis, last);
  Sizes batch = x.sizes().slice(0, last);
  Tensor rows = node.reshape(x, {product(batch.bounds()), x.dim(-2), x.dim(-1)});
  TRY(checkShape({rows.dim(0), length, 2}));
  rows = givesReals ? mirrorSpectrum(node, rows, length) : cutOrPad(node, rows, length);
  int64_t bins = isOneSided && !isInverse ? length / 2 + 1 : length;
  Tensor y = TRY(Transform(node, isInverse).apply(rows, bins));
  if (isInverse)
    y = node.map(y.dtype, node.slice(y, 2, 0, givesReals ? 1 : 2),
                 [&](Val element) { return element / length; });
  return node.moveAxis(node.reshape(y, batch + y.sizes().slice(1)), last, axis);
}

Expected<Results> stft(Node &node) {
  // Some exporters leave out a real signal's last axis.
  Tensor x = node.input(0).rank() == 2 ? node.unsqueeze(node.input(0), 2) : node.input(0);
  Tensor window = node.input(2);
  TRY(expectRank(x, "the signal", 3));
  TRY(checkSignal(x));
  int64_t step = TRY(node.knownInteger(1));
  int64_t length = TRY(node.knownInteger(3, window ? window.elementCount() : x.dim(1)));
  if (step < 1 || step > maxElements || length < 1 || length > x.dim(1))
    return makeError("frames of {0} in steps of {1} do not suit {2}", length, step, x.str());
  TRY(expectShape(window, "the window", length));
  int64_t count = (x.dim(1) - length) / step + 1;
  Sizes sizes = {x.dim(0), count, length, x.dim(2)};
  TRY(checkShape(sizes.bounds()));

  Tensor frames = node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Val element = x.read(b, {b.index(0), b.index(1) * step + b.index(2), b.index(3)});
    return window ? element * window.read(b, b.index(2)) : element;
  });
  int64_t bins = node.flag("onesided", true) ? length / 2 + 1 : length;
  Tensor rows = node.reshape(frames, {x.dim(0) * count, length, x.dim(2)});
  return node.reshape(TRY(Transform(node, false).apply(rows, bins)), {x.dim(0), count, bins, 2});
}

constexpr Operator operators[] = {
    {"DFT", 17, "F|ii", "axis inverse onesided", dft, Bounded::No,
     "Constant `dft_length` and `axis`; no prime factor of the length above 4,096"},
    {"STFT", 17, "Fi|Fi", "onesided", stft, Bounded::No,
     "Constant `frame_step` and `frame_length`"},
};

} // namespace

ArrayRef<Operator> fourierOperators() { return operators; }

} // namespace castnn::onnx
