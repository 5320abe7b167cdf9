// Reductions and running totals along axes.
#include "compiler/import/Operator.h"

#include <cmath>

namespace castnn::onnx {
namespace {

using graph::Combiner;

struct Reduction {
  Tensor apply(Combiner combiner, Val (*term)(Val) = nullptr, Epilogue epilogue = nullptr) const {
    auto transform = [&](ElementBuilder &, Val element, ArrayRef<Index>) {
      return term ? term(element) : element;
    };
    return node.reduceAxes(x, axes, node.flag("keepdims", true), combiner, transform, epilogue);
  }

  /// `function` of the sum; integers take it as floats.
  Tensor sumThen(Val (*term)(Val), Val (*function)(Val)) const {
    return apply(Combiner::Sum, term, [&](ElementBuilder &, Val total) {
      return total.isFloat() ? function(total)
                             : castElement(function(castElement(total, DType::Float)), x.dtype);
    });
  }

  Node &node;
  Tensor x;
  Shape axes;
};

template <Tensor (*Function)(const Reduction &)>
Expected<Results> reduction(Node &node) {
  Tensor x = node.input(0);
  Shape given = TRY(node.integersFrom("axes", 1));
  if (given.empty() && !node.flag("noop_with_empty_axes"))
    given = axesBetween(0, x.rank());
  // Other runtimes let an axis be named twice.
  llvm::sort(given);
  given.erase(llvm::unique(given), given.end());
  return Function({node, x, TRY(normalizeAxes(given, x.rank()))});
}

Val square(Val x) { return x * x; }

Tensor sum(const Reduction &r) { return r.apply(Combiner::Sum); }
Tensor prod(const Reduction &r) { return r.apply(Combiner::Product); }
Tensor greatest(const Reduction &r) { return r.apply(extremeOf(r.x.dtype, true)); }
Tensor least(const Reduction &r) { return r.apply(extremeOf(r.x.dtype, false)); }
Tensor sumSquare(const Reduction &r) { return r.apply(Combiner::Sum, square); }
Tensor l1(const Reduction &r) { return r.apply(Combiner::Sum, abs); }
Tensor l2(const Reduction &r) { return r.sumThen(square, sqrt); }
Tensor logSum(const Reduction &r) { return r.sumThen(nullptr, log); }

Tensor mean(const Reduction &r) {
  Sizes sizes = r.x.sizes();
  Sizes over(llvm::map_range(r.axes, [&](int64_t axis) { return sizes[axis]; }));
  return r.apply(Combiner::Sum, nullptr, [&](ElementBuilder &b, Val total) {
    if (total.isFloat())
      return total / convert(over.count(b), total.type());
    Val wide = convert(total, b.ir().getI64Type(), total.isUnsigned());
    return convert(wide / max(over.count(b), 1), total.type());
  });
}

/// Subtracts the greatest element first, unless it is infinite, so that `exp` does not overflow.
Tensor logSumExp(const Reduction &r) {
  Tensor x = isFloat(r.x.dtype) ? r.x : r.node.cast(r.x, DType::Float);
  Tensor shift = r.node.reduceAxes(x, r.axes, true, Combiner::Max, nullptr, [](auto &, Val top) {
    Val zero = top.like(0);
    return select(abs(top) < HUGE_VAL, top, zero);
  });
  Tensor total = r.node.reduceAxes(
      x, r.axes, true, Combiner::Sum,
      [&](ElementBuilder &b, Val element, ArrayRef<Index> at) {
        return exp(element - shift.read(b, broadcastIndices(shift.shape(), at)));
      },
      [&](ElementBuilder &b, Val sum) {
        Val logarithm = log(sum);
        return logarithm + shift.read(b);
      });
  for (int64_t axis = x.rank() - 1; axis >= 0 && !r.node.flag("keepdims", true); --axis)
    if (llvm::is_contained(r.axes, axis))
      total = r.node.pick(total, axis, 0);
  return r.node.cast(total, r.x.dtype);
}

template <bool Greatest>
Expected<Results> argExtreme(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = TRY(node.axis("axis", 0, x.rank()));
  if (x.dim(axis) == 0)
    return makeError("axis {0} of {1} is empty", axis, x.str());
  Tensor positions = node.argExtreme(x, axis, Greatest, node.flag("select_last_index"));
  return node.flag("keepdims", true) ? positions : node.pick(positions, axis, 0);
}

template <Combiner How>
Expected<Results> cumulative(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = TRY(normalizeAxis(TRY(node.knownInteger(1)), x.rank()));
  if (x.elementCount() == 0)
    return x;
  Size length = x.sizes()[axis];
  Shape lanes(x.shape());
  lanes[axis] = 1;
  return node.routine(node.fill(x.dtype, x.sizes(), 0), lanes, [&](auto &b, ArrayRef<Buffer> out) {
    Val identity = identityOf(b, How, x.elementType());
    b.loop({"step", 0, length.bound}, {identity}, [&](const Index &step, const Vals &before) {
      Index position = node.flag("reverse") ? Index(length.bound - 1) - step : step;
      Indices at = replaced(b.indices(), axis, position);
      Val element = x.read(b, at);
      Val after = combine(How, before[0], select(length.covers(b, position), element, identity));
      out[0].store(b, at, node.flag("exclusive") ? before[0] : after);
      return Vals{after};
    });
  });
}

constexpr llvm::StringLiteral knownAxes = "Constant `axes`";

constexpr Operator operators[] = {
    {"ArgMax", 1, "N", argExtreme<true>, Bounded::Yes},
    {"ArgMin", 1, "N", argExtreme<false>, Bounded::Yes},
    {"CumProd", 26, "Ni", cumulative<Combiner::Product>, Bounded::Yes, "Constant `axis`"},
    {"CumSum", 11, "Ni", cumulative<Combiner::Sum>, Bounded::Yes, "Constant `axis`"},
    {"ReduceL1", 1, "N|i", reduction<l1>, Bounded::Yes, knownAxes},
    {"ReduceL2", 1, "N|i", reduction<l2>, Bounded::Yes, knownAxes},
    {"ReduceLogSum", 1, "N|i", reduction<logSum>, Bounded::Yes, knownAxes},
    {"ReduceLogSumExp", 1, "N|i", reduction<logSumExp>, Bounded::Yes, knownAxes},
    {"ReduceMax", 1, "T|i", reduction<greatest>, Bounded::Yes, knownAxes},
    {"ReduceMean", 1, "N|i", reduction<mean>, Bounded::Yes, knownAxes},
    {"ReduceMin", 1, "T|i", reduction<least>, Bounded::Yes, knownAxes},
    {"ReduceProd", 1, "N|i", reduction<prod>, Bounded::Yes, knownAxes},
    {"ReduceSum", 1, "N|i", reduction<sum>, Bounded::Yes, knownAxes},
    {"ReduceSumSquare", 1, "N|i", reduction<sumSquare>, Bounded::Yes, knownAxes},
};

} // namespace

ArrayRef<Operator> reductionOperators() { return operators; }

} // namespace castnn::onnx
