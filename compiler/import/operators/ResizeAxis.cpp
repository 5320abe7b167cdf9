#include "compiler/import/operators/ResizeAxis.h"

#include "compiler/import/operators/Summation.h"

namespace castnn::onnx {
namespace {

/// Repeating each element, or taking every so many, needs no table and no kernel. Null for other
/// `sources`.
Tensor viewOfSources(Node &node, const Tensor &x, int64_t axis, const Sizes &sizes,
                     ArrayRef<int64_t> sources) {
  int64_t repeats = llvm::count(sources, sources[0]);
  int64_t step = repeats < std::ssize(sources) ? sources[repeats] - sources[0] : 0;
  auto regular = [&](auto output) { return output / repeats * step + sources[0]; };
  SizeExpr outputs = sizes[axis].expr();
  SizeExpr excess = (regular(outputs - 1) + 1 - x.size(axis).expr()) * min(outputs, 1);
  if (excess.max() > 0 || !llvm::all_of(llvm::seq(std::ssize(sources)), [&](int64_t output) {
        return sources[output] == regular(output);
      }))
    return {};
  return node.view(x, sizes,
                   [&](ArrayRef<Index> at) { return replaced(at, axis, regular(at[axis])); });
}

Tensor pickSources(Node &node, const Tensor &x, int64_t axis, const Sizes &sizes,
                   const ResizeTables &tables) {
  return node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Index source = tables.indexOf(b, tables.sources.read(b, b.index(axis)), x.size(axis));
    return x.read(b, replaced(b.indices(), axis, source));
  });
}

/// The weighted sums along one axis. Rounded products do not add up to their element, so each form
/// sees to it that equal elements, as in a mask, give their own value.
class Blend {
public:
  Blend(Node &node, const Tensor &x, int64_t axis, const Sizes &sizes, const ResizeTables &tables)
      : node(node), x(x), dtype(blendedType(x.dtype)), axis(axis), sizes(sizes), tables(tables),
        // Of two taps, one without weight repeats the other's element, and the two are equal.
        skipsZeros(tables.taps.bound > 2 && tables.mayHaveZeroWeight) {}

  Tensor build() const {
    constexpr int64_t maxUnrolledTaps = 4;
    constexpr int64_t maxLoopedTaps = 64;
    if (tables.taps.extent || tables.taps.bound > maxLoopedTaps)
      return reduced();
    return tables.taps.bound > maxUnrolledTaps ? byDifferences() : unrolled();
  }

private:
  Val element(ElementBuilder &b, const Index &tap) const {
    ArrayRef<Index> at = ArrayRef(b.indices()).take_front(x.rank());
    Index source = tables.indexOf(b, tables.sources.read(b, {at[axis], tap}), x.size(axis));
    Val stored = x.read(b, replaced(at, axis, source));
    return dtype == x.dtype ? stored : castElement(stored, dtype);
  }

  Val weighted(ElementBuilder &b, const Index &tap, Val value) const {
    Val weight = tables.weights.read(b, {b.index(axis), tap});
    Val term = value * weight;
    return skipsZeros ? select(weight == 0, weight, term) : term;
  }

  Tensor unrolled() const {
    return node.map(dtype, sizes, [&](ElementBuilder &b) {
      Val first = element(b, 0);
      Val sum = weighted(b, 0, first);
      Val isFlat = b.boolean(true);
      for (int64_t tap = 1; tap < tables.taps.bound; ++tap) {
        Val next = element(b, tap);
        sum = sum + weighted(b, tap, next);
        isFlat = isFlat & (next == first);
      }
      return tables.blendsExactly ? sum : select(isFlat, first, sum);
    });
  }

  /// Longer sums are of the differences from a tap in the middle, unless those could overflow.
  Val base(ElementBuilder &b) const {
    constexpr double largest = 1e30;
    Val middle = element(b, b.size(tables.taps.expr() / 2));
    Val zero = middle.like(0);
    return select(abs(middle) < largest, middle, zero);
  }

  Tensor byDifferences() const {
    // Without a loop, a row's sources and weights are found once for all its vectors.
    constexpr int64_t maxStraightTaps = 20;
    int64_t taps = tables.taps.bound;
    return node.map(dtype, sizes, [&](ElementBuilder &b) {
      Val middle = base(b);
      auto term = [&](const Index &tap) { return weighted(b, tap, element(b, tap) - middle); };
      if (taps > maxStraightTaps || hasShortRuns(x, axis))
        return accumulate(b, "tap", taps, graph::Combiner::Sum, middle.type(), term) + middle;
      Val sum = term(0);
      for (int64_t tap = 1; tap < taps; ++tap)
        sum = sum + term(tap);
      return sum + middle;
    });
  }

  Tensor reduced() const {
    auto term = [&](ElementBuilder &b) {
      Val own = element(b, b.indices().back());
      return weighted(b, b.indices().back(), own - base(b));
    };
    return node.reduce(dtype, sizes, graph::Combiner::Sum, {tables.taps}, term,
                       [&](ElementBuilder &b, Val sum) { return sum + base(b); });
  }

  Node &node;
  Tensor x;
  DType dtype;
  int64_t axis;
  Sizes sizes;
  const ResizeTables &tables;
  bool skipsZeros;
};

Tensor extrapolate(Node &node, const Tensor &y, int64_t axis, const Tensor &outside) {
  return node.map(y.dtype, y.sizes(), [&](ElementBuilder &b) {
    Val element = y.read(b);
    Val other = castElement(b.floating(node.real("extrapolation_value", 0), b.f32()), y.dtype);
    return select(outside.read(b, b.index(axis)) != 0, other, element);
  });
}

} // namespace

bool hasShortRuns(const Tensor &x, int64_t axis) {
  constexpr int64_t longRun = 8;
  return product(x.shape().drop_front(axis + 1)) < longRun;
}

DType blendedType(DType dtype) {
  return isFloat(dtype) ? dtype : bitsOf(dtype) > 16 ? DType::Double : DType::Float;
}

Expected<Tensor> resampleAxis(Node &node, const ResizeMethod &method, const Tensor &x, int64_t axis,
                              const RangedAxis &resized) {
  Sizes sizes = x.sizes();
  sizes[axis] = resized.output;
  std::optional<Resampling> plan = TRY(commonPlan(method, resized));
  Tensor y =
      plan && plan->taps == 1 ? viewOfSources(node, x, axis, sizes, plan->sources) : Tensor();
  if (!y) {
    DType weights = blendedType(x.dtype);
    ResizeTables tables = plan ? constantTables(node, *plan, weights)
                               : TRY(runTimeTables(node, method, resized, weights));
    y = tables.taps == 1 ? pickSources(node, x, axis, sizes, tables)
                         : Blend(node, x, axis, sizes, tables).build();
  }
  if (plan && llvm::is_contained(plan->outside, 1))
    return extrapolate(node, y, axis,
                       node.integerConstant(DType::Int32, resized.output.bound, plan->outside));
  if (!plan && method.coordinates == "tf_crop_and_resize")
    return extrapolate(node, y, axis, runTimeOutside(node, method, resized));
  return y;
}

} // namespace castnn::onnx
