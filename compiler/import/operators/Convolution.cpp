// Convolution and its transpose.
#include "compiler/import/operators/RangedFilters.h"

#include <numeric>

namespace castnn::onnx {
namespace {

Expected<Results> conv(Node &node) {
  Tensor x = node.input(0);
  Tensor filter = node.input(1);
  Tensor bias = node.input(2);
  int64_t groups = TRY(node.size("group", 1, 1));
  Window window = TRY(readConvWindow(node, x, filter, groups));
  bias = TRY(node.conform(bias, "the bias", {filter.size(0)}));
  return convolve(node, x, filter, window, groups,
                  [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                    return bias ? sum + bias.read(b, at[1]) : sum;
                  });
}

/// Here input position `i` and tap `k` add to output position `i * stride + k * dilation - pad`.
Expected<Window> readTransposedWindow(Node &node, const Tensor &x, const Tensor &filter) {
  Window window = TRY(readWindowAttributes(node, filter.sizes().slice(2)));
  StringRef padding = TRY(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  Shape extra = TRY(node.sizes("output_padding", window.rank(), 0));
  // Some exporters put the batch and the channels before the spatial sizes.
  int64_t given = std::ssize(node.integers("output_shape"));
  Shape wanted = TRY(node.sizes("output_shape", given == x.rank() ? given : window.rank(), 0));
  for (int64_t dim = 0; dim < window.rank(); ++dim) {
    SizeExpr size = x.size(dim + 2).expr();
    SizeExpr full = (size - 1) * window.strides[dim] + window.liveSpan(dim) + extra[dim];
    int64_t &before = window.padsBefore[dim];
    SizeExpr output = full - before - window.padsAfter[dim];
    if (given != 0 || padding.starts_with("SAME")) {
      output = given ? wanted.end()[dim - window.rank()] : size * window.strides[dim];
      SizeExpr total = max(full - output, 0);
      SizeExpr front = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
      before = front.min();
      if (front.range().varies()) {
        window.shifts.resize(window.rank());
        window.shifts[dim] = front - before;
      }
    }
    if (output.varies())
      node.requireMargin(output, "the padding is larger than the result");
    window.output.push_back(output.varies() ? node.sizeOf(output) : output.max());
  }
  TRY(checkShape(window.output.bounds()));
  return window;
}

/// A number that gives 1 modulo `modulus` when multiplied by `value`, which is coprime to that.
int64_t modularInverse(int64_t value, int64_t modulus) {
  value %= modulus;
  return value <= 1 ? 1 : modulus - modularInverse(modulus, value) * modulus / value;
}

/// Phases that follow each other and have equally many taps.
struct PhaseRun {
  int64_t first;
  int64_t count;
  int64_t taps;
};

/// Along one axis, the outputs whose padded position leaves the same remainder by the stride are a
/// *phase*: an ordinary convolution of the input with every `period`-th tap, reversed. Phase `k`
/// starts at tap `k`. Those from `period` on, which only a dilation brings about, have no tap.
struct PhasedAxis {
  PhasedAxis(const Window &transposed, int64_t dim);

  Index phaseOf(const Index &output) const {
    Index padded = output + pad;
    return padded % spacing() * period + firstTapOf(padded);
  }
  /// The output's place within its phase.
  Index positionOf(const Index &output) const {
    Index padded = output + pad;
    return padded / stride - firstTapOf(padded) * dilation / stride - start;
  }
  /// The distance in the input between the first and the last of a phase's `taps`.
  int64_t reach(int64_t taps) const { return (taps - 1) * phaseDilation(); }
  int64_t phaseDilation() const { return dilation / spacing(); }

  int64_t stride;
  int64_t dilation;
  int64_t pad;
  int64_t period;
  llvm::SmallVector<PhaseRun, 3> runs;
  /// The input that a phase's first position meets with its first tap, and the number of positions.
  int64_t start;
  SizeExpr positions;

private:
  /// Only padded positions that are multiples of this get any tap.
  int64_t spacing() const { return stride / period; }
  Index firstTapOf(const Index &padded) const {
    return padded / spacing() % period * modularInverse(phaseDilation(), period) % period;
  }
};

PhasedAxis::PhasedAxis(const Window &transposed, int64_t dim)
    : stride(transposed.strides[dim]), dilation(transposed.dilations[dim]),
      pad(transposed.padsBefore[dim]), period(stride / std::gcd(stride, dilation)) {
  int64_t fewest = transposed.taps[dim] / period;
  int64_t longer = transposed.taps[dim] % period;
  runs = {{0, longer, fewest + 1}, {longer, period - longer, fewest}, {period, stride - period, 0}};
  llvm::erase_if(runs, [](const PhaseRun &run) { return run.count == 0; });
  // No convolution may start inside the input.
  start = std::min(pad / stride - (period - 1) * dilation / stride,
                   reach(std::max<int64_t>(fewest, 1)));
  positions = (transposed.output[dim].expr() - 1 + pad) / stride + 1 - start;
}

/// Computes all phases, as N x (positions x phases, for each axis) x O. Those with equally many
/// taps are the channels of one convolution. Filling up the others with zero weights would carry a
/// NaN or an infinity to outputs that do not read it.
struct Phases {
  /// The phases of one run for each of the first axes, and all phases of the other axes.
  Expected<Tensor> build(ArrayRef<PhaseRun> runs = {}) const;
  Sizes sizesOf(ArrayRef<PhaseRun> runs) const;
  Tensor convolveRuns(ArrayRef<PhaseRun> runs) const;
  bool prefersProducts() const;
  Expected<Tensor> multiplyAllTaps() const;
  Tensor addProducts(ArrayRef<PhaseRun> runs) const;

  Node &node;
  int64_t groups;
  /// May be null.
  Tensor bias;
  std::vector<PhasedAxis> axes;
  /// If set, N x O x taps x input positions: what each input position gives through each tap.
  Tensor products;
};

Sizes Phases::sizesOf(ArrayRef<PhaseRun> runs) const {
  Sizes sizes = {node.input(0).size(0)};
  for (auto [dim, axis] : llvm::enumerate(axes))
    sizes.append({node.sizeOf(axis.positions), dim < runs.size() ? runs[dim].count : axis.stride});
  return sizes + Sizes{groups * node.input(1).dim(1)};
}

Expected<Tensor> Phases::build(ArrayRef<PhaseRun> runs) const {
  if (!runs.empty() && runs.back().taps == 0) {
    return node.broadcast(bias ? bias : node.fill(node.input(0).dtype, {}, 0), sizesOf(runs));
  }
  if (runs.size() == axes.size())
    return products ? addProducts(runs) : convolveRuns(runs);
  ArrayRef<PhaseRun> choices = axes[runs.size()].runs;
  TRY(node.countAsNodes(choices.size() - 1));
  Tensors parts;
  for (const PhaseRun &run : choices) {
    llvm::SmallVector<PhaseRun> chosen(runs);
    chosen.push_back(run);
    parts.push_back(TRY(build(chosen)));
  }
  if (parts.size() == 1)
    return parts[0];
  return node.concat(parts, 2 * std::ssize(runs) + 2);
}

Tensor Phases::convolveRuns(ArrayRef<PhaseRun> runs) const {
  Tensor filter = node.input(1);
  Window window;
  Shape counts;
  for (auto [axis, run] : llvm::zip_equal(axes, runs)) {
    window.taps.push_back(run.taps);
    window.strides.push_back(1);
    window.dilations.push_back(run.taps > 1 ? axis.phaseDilation() : 1);
    window.padsBefore.push_back(axis.reach(run.taps) - axis.start);
    window.output.push_back(node.sizeOf(axis.positions));
    counts.push_back(run.count);
  }
  int64_t inputs = filter.dim(0) / groups;
  int64_t outputs = filter.dim(1);
  Shape channels = {groups, product(counts), outputs};

  auto inFilter = [&](ArrayRef<Index> at) {
    Indices channel = delinearize(at[0], channels);
    Indices source = {channel[0] * inputs + at[1], channel[2]};
    for (auto [dim, run, phase] : llvm::enumerate(runs, delinearize(channel[1], counts)))
      source.push_back((Index(run.taps - 1) - at[dim + 2]) * axes[dim].period + phase + run.first);
    return source;
  };
  Tensor weights = node.view(filter, Sizes{product(channels), inputs} + window.taps, inFilter);
  Tensor y = convolve(node, node.input(0), weights, window, groups,
                      [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                        Indices channel = delinearize(at[1], channels);
                        return bias ? sum + bias.read(b, channel[0] * outputs + channel[2]) : sum;
                      });
  return node.view(y, sizesOf(runs), [&](ArrayRef<Index> at) {
    Indices position;
    Indices phase;
    for (size_t dim = 0; dim < runs.size(); ++dim) {
      position.push_back(at[2 * dim + 1]);
      phase.push_back(at[2 * dim + 2]);
    }
    Indices channel = {at.back() / outputs, linearize(phase, counts), at.back() % outputs};
    return joined({at[0], linearize(channel, channels)}, position);
  });
}

/// With few outputs, several convolutions would each read all the input for little work. One GEMM
/// and a sum of its shifted planes (col2im) read it once.
bool Phases::prefersProducts() const {
  Tensor filter = node.input(1);
  int64_t convolutions = 1;
  int64_t mostTaps = 1;
  for (const PhasedAxis &axis : axes) {
    convolutions *= llvm::count_if(axis.runs, [](const PhaseRun &run) { return run.taps > 0; });
    mostTaps *= axis.runs.front().taps;
  }
  constexpr int64_t fewOutputs = 4;
  constexpr int64_t mostUnrolledTaps = 25;
  return convolutions > 1 && mostTaps <= mostUnrolledTaps && groups == 1 &&
         filter.dim(1) <= fewOutputs && product(filter.shape().drop_front()) <= 2 * filter.dim(0) &&
         filter.dtype == DType::Float && !node.input(0).isBounded() &&
         node.input(0).elementCount() > 0 &&
         graph::rootOf(filter.value).getDefiningOp<graph::ConstantOp>();
}

Expected<Tensor> Phases::multiplyAllTaps() const {
  Tensor x = node.input(0);
  Tensor filter = node.input(1);
  Tensor weights = node.reshape(filter, {filter.dim(0), product(filter.shape().drop_front())});
  Tensor planes = node.reshape(x, {x.dim(0), x.dim(1), product(x.shape().drop_front(2))});
  return node.reshape(TRY(node.matmul(node.transpose(weights, {1, 0}), planes)),
                      Sizes{x.size(0)} + filter.sizes().slice(1) + x.sizes().slice(2));
}

Tensor Phases::addProducts(ArrayRef<PhaseRun> runs) const {
  Shape taps(llvm::map_range(runs, std::mem_fn(&PhaseRun::taps)));
  return node.map(products.dtype, sizesOf(runs), [&](ElementBuilder &b) {
    Val zero = b.floating(0, products.elementType());
    Val sum = zero;
    for (int64_t number = 0; number < product(taps); ++number) {
      Indices inFilter = {b.index(0), b.indices().back()};
      Indices inInput;
      for (auto [dim, axis, run, tap] : llvm::enumerate(axes, runs, delinearize(number, taps))) {
        inFilter.push_back(tap * axis.period + b.index(2 * dim + 2) + run.first);
        inInput.push_back(b.index(2 * dim + 1) + axis.start - tap * axis.phaseDilation());
      }
      sum = sum + products.read(b, joined(inFilter, inInput), zero);
    }
    return bias ? sum + bias.read(b, b.indices().back()) : sum;
  });
}

Expected<Results> convTranspose(Node &node) {
  Tensor x = node.input(0);
  Tensor filter = node.input(1);
  Tensor bias = node.input(2);
  int64_t groups = TRY(node.size("group", 1, 1));
  TRY(expectRankAtLeast(x, "the input", 3));
  TRY(expectRank(filter, "the weights", x.rank()));
  if (!node.unify(filter.size(0), x.size(1)) || !dividesInto(node, filter.size(0), groups))
    return makeError("the weights {0} do not match the input {1} with group = {2}", filter.str(),
                     x.str(), groups);
  Window transposed = TRY(readTransposedWindow(node, x, filter));
  Sizes sizes = Sizes{x.size(0), node.sizeOf(filter.size(1).expr() * groups)} + transposed.output;
  TRY(checkShape(sizes.bounds()));
  bias = TRY(node.conform(bias, "the bias", {sizes[1]}));
  if (product(sizes.bounds()) == 0)
    return node.fill(x.dtype, sizes, 0);
  // Phases need fixed weights and padding.
  if ((filter.isBounded() || !transposed.shifts.empty()) && x.elementCount() > 0)
    return reduceTransposedWindows(node, x, filter, transposed, groups,
                                   [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                                     return bias ? sum + bias.read(b, at[1]) : sum;
                                   });

  Phases phases{node, groups, bias};
  for (int64_t dim = 0; dim < transposed.rank(); ++dim)
    phases.axes.emplace_back(transposed, dim);
  TRY(checkShape(phases.sizesOf({}).bounds()));
  if (phases.prefersProducts())
    phases.products = TRY(phases.multiplyAllTaps());
  return node.view(TRY(phases.build()), sizes, [&](ArrayRef<Index> at) {
    Indices source = {at[0]};
    for (auto [axis, output] : llvm::zip_equal(phases.axes, at.drop_front(2)))
      source.append({axis.positionOf(output), axis.phaseOf(output)});
    return joined(source, at[1]);
  });
}

constexpr Operator operators[] = {
    {"Conv", 1, "FF|F", convAttributes, conv},
    {"ConvTranspose", 1, "FF|F",
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     convTranspose},
};

} // namespace

ArrayRef<Operator> convolutionOperators() { return operators; }

} // namespace castnn::onnx
