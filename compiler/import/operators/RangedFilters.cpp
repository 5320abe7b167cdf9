#include "compiler/import/operators/RangedFilters.h"

#include "compiler/import/operators/RangedOperands.h"

namespace castnn::onnx {
namespace {

/// One term of a sum. Its domain is N x O x outputs, and then the group's channels x taps.
struct Term {
  Index position(int64_t dim) const { return b.index(dim + 2); }
  Index channel() const { return b.index(x.rank()); }
  Index tap(int64_t dim) const { return b.index(x.rank() + 1 + dim); }
  Indices taps() const { return Indices(ArrayRef(b.indices()).drop_front(x.rank() + 1)); }

  Val valueOf(const SizeExpr &size) const { return b.value(b.size(size)); }
  /// The group of this term's output channel.
  Val group() const { return b.value(b.index(1)) / valueOf(max(outputs, 1)); }
  Val inputChannel() const { return group() * valueOf(inputs) + b.value(channel()); }

  /// `weight` times the input at `positions`, or 0 if that is padding or `counts` is false.
  Val product(ArrayRef<Val> positions, Val weight, Val counts) const {
    Indices at = {b.index(0), clampedIndex(b, inputChannel(), x.size(1))};
    for (auto [dim, place] : llvm::enumerate(positions)) {
      Size size = x.sizes()[dim + 2];
      counts = counts & (place >= 0);
      counts = counts & (place < valueOf(size.expr()));
      at.push_back(clampedIndex(b, place, size));
    }
    Val term = x.read(b, at) * weight;
    return select(counts, term, term.like(0));
  }

  ElementBuilder &b;
  const Tensor &x;
  /// The channels of one group.
  SizeExpr inputs;
  SizeExpr outputs;
};

Tensor sumTerms(TensorBuilder &builder, const Tensor &x, const Sizes &sizes, const Sizes &over,
                WindowEpilogue epilogue, ElementBody term) {
  return builder.reduce(
      x.dtype, sizes, graph::Combiner::Sum, over, term,
      [&](ElementBuilder &b, Val sum) { return epilogue ? epilogue(b, b.indices(), sum) : sum; });
}

} // namespace

Tensor reduceWindows(TensorBuilder &builder, const Tensor &x, const Tensor &filter,
                     const Window &window, int64_t groups, WindowEpilogue epilogue) {
  Sizes sizes = Sizes{x.size(0), filter.size(0)} + window.output;
  return sumTerms(builder, x, sizes, filter.sizes().slice(1), epilogue, [&](ElementBuilder &b) {
    Term term{b, x, filter.size(1).expr(), filter.size(0).expr() / groups};
    Vals positions;
    for (int64_t dim = 0; dim < window.rank(); ++dim)
      positions.push_back(b.value(window.inputAt(dim, term.position(dim), term.tap(dim)) -
                                  b.size(window.shift(dim))));
    Val weight = filter.read(b, joined({b.index(1), term.channel()}, term.taps()));
    return term.product(positions, weight, b.boolean(true));
  });
}

Tensor reduceTransposedWindows(TensorBuilder &builder, const Tensor &x, const Tensor &filter,
                               const Window &window, int64_t groups, WindowEpilogue epilogue) {
  SizeExpr inputs = filter.size(0).expr() / groups;
  SizeExpr outputs = filter.size(1).expr();
  Sizes sizes = Sizes{x.size(0), builder.sizeOf(outputs * groups)} + window.output;
  Sizes over = Sizes{builder.sizeOf(inputs)} + filter.sizes().slice(2);
  return sumTerms(builder, x, sizes, over, epilogue, [&](ElementBuilder &b) {
    Term term{b, x, inputs, outputs};
    Vals positions;
    Val isHit = b.boolean(true);
    for (int64_t dim = 0; dim < window.rank(); ++dim) {
      Index spread = term.position(dim) + window.padsBefore[dim] + b.size(window.shift(dim)) -
                     term.tap(dim) * window.dilations[dim];
      positions.push_back(b.value(spread / window.strides[dim]));
      isHit = isHit & b.less(spread % window.strides[dim], 1);
    }
    Val output = b.value(b.index(1)) - term.group() * term.valueOf(outputs);
    Indices channels = {clampedIndex(b, term.inputChannel(), filter.size(0)),
                        clampedIndex(b, output, filter.size(1))};
    return term.product(positions, filter.read(b, joined(channels, term.taps())), isHit);
  });
}

} // namespace castnn::onnx
