// Convolution and its transpose.
#include "compiler/import/operators/Window.h"

namespace castnn::onnx {
namespace {

Expected<Results> conv(Node &node) {
  Tensor x = node.input(0);
  Tensor filter = node.input(1);
  Tensor bias = node.input(2);
  int64_t groups = TRY(node.size("group", 1, 1));
  Window window = TRY(readConvWindow(node, x, filter, groups));
  TRY(expectShape(bias, "the bias", filter.dim(0)));
  return convolve(node, x, filter, window, groups,
                  [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                    return bias ? sum + bias.read(b, at[1]) : sum;
                  });
}

/// Here input position `i` and tap `k` add to output position `i * stride + k * dilation - pad`.
Expected<Window> readTransposedWindow(Node &node, const Tensor &x, const Tensor &filter) {
  Window window = TRY(readWindowAttributes(node, filter.shape().drop_front(2)));
  StringRef padding = TRY(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  Shape extra = TRY(node.sizes("output_padding", window.rank(), 0));
  // Some exporters put the batch and the channels before the spatial sizes.
  int64_t given = std::ssize(node.integers("output_shape"));
  Shape wanted = TRY(node.sizes("output_shape", given == x.rank() ? given : window.rank(), 0));
  for (int64_t dim = 0; dim < window.rank(); ++dim) {
    int64_t size = x.dim(dim + 2);
    int64_t full = (size - 1) * window.strides[dim] + window.span(dim) + extra[dim];
    int64_t &before = window.padsBefore[dim];
    if (given == 0 && !padding.starts_with("SAME")) {
      window.output.push_back(full - before - window.padsAfter[dim]);
      continue;
    }
    window.output.push_back(given ? wanted.end()[dim - window.rank()] : size * window.strides[dim]);
    int64_t total = std::max<int64_t>(full - window.output.back(), 0);
    before = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
  }
  TRY(checkShape(window.output));
  return window;
}

/// The outputs whose padded position leaves the same remainder by the stride, a *phase*, are an
/// ordinary convolution of the input with every stride-th tap, reversed. One convolution computes
/// all phases as further channels, and a view interleaves them.
struct Phases {
  explicit Phases(const Window &transposed);

  Window window;
  /// In each dimension, the padded output position of the convolution's first one, over the stride.
  Shape firsts;
};

Phases::Phases(const Window &transposed) {
  for (int64_t dim = 0; dim < transposed.rank(); ++dim) {
    int64_t stride = transposed.strides[dim];
    int64_t pad = transposed.padsBefore[dim];
    window.strides.push_back(1);
    window.dilations.push_back(stride == 1 ? transposed.dilations[dim] : 1);
    window.taps.push_back(stride == 1 ? transposed.taps[dim]
                                      : ceilDiv(transposed.span(dim), stride));
    firsts.push_back(std::min(pad / stride, window.span(dim) - 1));
    window.padsBefore.push_back(window.span(dim) - 1 - firsts[dim]);
    window.output.push_back(floorDiv(transposed.output[dim] - 1 + pad, stride) + 1 - firsts[dim]);
  }
}

/// From C x O/groups x taps to (groups, phases, O/groups) x C/groups x the taps of one phase.
Tensor phaseFilter(Node &node, const Tensor &filter, const Window &transposed, const Window &window,
                   ArrayRef<int64_t> channels, const Sizes &sizes) {
  // Where each tap falls in the dilated kernel.
  auto offsets = [&](ArrayRef<Index> at) {
    Indices phase = delinearize(delinearize(at[0], channels)[1], transposed.strides);
    for (auto [dim, offset] : llvm::enumerate(phase))
      offset += (Index(window.taps[dim] - 1) - at[dim + 2]) * window.dilations[dim] *
                transposed.strides[dim];
    return phase;
  };
  auto source = [&](ArrayRef<Index> at) {
    Indices channel = delinearize(at[0], channels);
    Indices result = {channel[0] * sizes[1].bound + at[1], channel[2]};
    for (auto [offset, dilation] : llvm::zip_equal(offsets(at), transposed.dilations))
      result.push_back(offset / dilation);
    return result;
  };
  bool isDense = llvm::all_of(llvm::seq(window.rank()), [&](int64_t dim) {
    int64_t stride = transposed.strides[dim];
    return stride == 1 || (transposed.dilations[dim] == 1 && transposed.taps[dim] % stride == 0);
  });
  if (isDense)
    return node.view(filter, sizes, source);
  return node.map(filter.dtype, sizes, [&](ElementBuilder &b) {
    Val zero = b.integer(0, filter.elementType());
    Val isTap = b.boolean(true);
    for (auto [offset, dilation] : llvm::zip_equal(offsets(b.indices()), transposed.dilations))
      isTap = isTap & b.less(offset % dilation, 1);
    return select(isTap, filter.read(b, source(b.indices()), zero), zero);
  });
}

Expected<Results> convTranspose(Node &node) {
  Tensor x = node.input(0);
  Tensor filter = node.input(1);
  Tensor bias = node.input(2);
  int64_t groups = TRY(node.size("group", 1, 1));
  TRY(expectRankAtLeast(x, "the input", 3));
  TRY(expectRank(filter, "the weights", x.rank()));
  if (filter.dim(0) != x.dim(1) || x.dim(1) % groups != 0)
    return makeError("the weights {0} do not match the input {1} with group = {2}", filter.str(),
                     x.str(), groups);
  Window transposed = TRY(readTransposedWindow(node, x, filter));
  int64_t perGroup = filter.dim(1);
  Sizes sizes = Sizes{x.dim(0), groups * perGroup} + transposed.output;
  TRY(checkShape(sizes.bounds()));
  TRY(expectShape(bias, "the bias", groups * perGroup));
  if (product(sizes.bounds()) == 0)
    return node.fill(x.dtype, sizes, 0);

  Phases phases(transposed);
  TRY(checkShape(
      (Sizes{x.dim(0), groups * perGroup} + transposed.strides + phases.window.output).bounds()));
  Shape channels = {groups, product(transposed.strides), perGroup};
  Sizes filterSizes = Sizes{product(channels), x.dim(1) / groups} + phases.window.taps;
  TRY(checkShape(filterSizes.bounds()));
  Tensor weights = phaseFilter(node, filter, transposed, phases.window, channels, filterSizes);
  Tensor y = convolve(node, x, weights, phases.window, groups,
                      [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                        Indices channel = delinearize(at[1], channels);
                        return bias ? sum + bias.read(b, channel[0] * perGroup + channel[2]) : sum;
                      });
  return node.view(y, sizes, [&](ArrayRef<Index> at) {
    Indices phase;
    Indices position;
    for (auto [dim, stride] : llvm::enumerate(transposed.strides)) {
      Index padded = at[dim + 2] + transposed.padsBefore[dim];
      phase.push_back(padded % stride);
      position.push_back(padded / stride - phases.firsts[dim]);
    }
    Indices channel = {at[1] / perGroup, linearize(phase, transposed.strides), at[1] % perGroup};
    return joined({at[0], linearize(channel, channels)}, position);
  });
}

constexpr Operator operators[] = {
    {"Conv", 1, "FF|F", convAttributes, conv, Bounded::Batch},
    {"ConvTranspose", 1, "FF|F",
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     convTranspose, Bounded::Batch},
};

} // namespace

ArrayRef<Operator> convolutionOperators() { return operators; }

} // namespace castnn::onnx
