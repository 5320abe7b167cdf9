// Reductions and running totals along axes.
#include "compiler/import/Operator.h"
#include "compiler/import/operators/Summation.h"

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

  /// `function` of the sum. Integers are summed as `wide`, since the sum may not fit their type
  /// where the result does.
  Tensor sumThen(DType wide, Val (*term)(Val), Epilogue function) const {
    Reduction widened{node, isFloat(x.dtype) ? x : node.cast(x, wide), axes};
    return node.cast(widened.apply(Combiner::Sum, term, function), x.dtype);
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
  return Function({node, x, TRY(distinctAxes(given, x.rank()))});
}

Val square(Val x) { return x * x; }

Tensor sum(const Reduction &r) { return r.apply(Combiner::Sum); }
Tensor prod(const Reduction &r) { return r.apply(Combiner::Product); }
Tensor greatest(const Reduction &r) { return r.apply(extremeOf(r.x.dtype, true)); }
Tensor least(const Reduction &r) { return r.apply(extremeOf(r.x.dtype, false)); }
Tensor sumSquare(const Reduction &r) { return r.apply(Combiner::Sum, square); }
Tensor l1(const Reduction &r) { return r.apply(Combiner::Sum, abs); }

Tensor l2(const Reduction &r) {
  return r.sumThen(DType::Double, square, [](ElementBuilder &, Val total) { return sqrt(total); });
}

Tensor logSum(const Reduction &r) {
  return r.sumThen(DType::Float, nullptr, [](ElementBuilder &, Val total) { return log(total); });
}

Tensor mean(const Reduction &r) {
  Sizes sizes = r.x.sizes();
  Sizes over(llvm::map_range(r.axes, [&](int64_t axis) { return sizes[axis]; }));
  DType wide = isUnsigned(r.x.dtype) ? DType::UInt64 : DType::Int64;
  return r.sumThen(wide, nullptr, [&](ElementBuilder &b, Val total) {
    Val count = over.count(b);
    return total / (total.isFloat() ? convert(count, total.type()) : max(count, 1));
  });
}

/// Subtracts the max first, unless it is infinite, so that `exp` does not overflow.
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
  node.requireMargin(x.size(axis).expr() - 1, "the axis to search is empty");
  Tensor positions = node.argExtreme(x, axis, Greatest, node.flag("select_last_index"));
  return node.flag("keepdims", true) ? positions : node.pick(positions, axis, 0);
}

template <Combiner How>
Expected<Results> cumulative(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = TRY(normalizeAxis(TRY(node.knownInteger(1)), x.rank()));
  if (x.elementCount() == 0)
    return x;
  // Vectors run across the axes after the summed one, so those are joined.
  Sizes sizes = x.sizes();
  if (Sizes after = sizes.slice(axis + 1); after.size() > 1 && !after.isBounded())
    x = node.reshape(x, sizes.slice(0, axis + 1) + Sizes{node.count(after)});
  Size length = sizes[axis];
  Sizes lanes = x.sizes();
  lanes[axis] = 1;
  auto scan = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    Index steps = length.index(b);
    auto at = [&](const Index &step) {
      if (!node.flag("reverse"))
        return replaced(b.indices(), axis, step);
      Index position = steps - 1 - step;
      return replaced(b.indices(), axis,
                      length.extent ? toIndex(b, b.value(position), length) : position);
    };
    auto term = [&](const Index &step) { return x.read(b, at(step)); };
    accumulate(b, "step", steps, How, x.elementType(), term,
               [&](const Index &step, Val before, Val after) {
                 out[0].store(b, at(step), node.flag("exclusive") ? before : after);
               });
  };
  return node.reshape(node.routine(x.dtype, x.sizes(), lanes, scan)[0], sizes);
}

constexpr llvm::StringLiteral reduceAttributes = "axes keepdims noop_with_empty_axes";
constexpr llvm::StringLiteral knownAxes = "Constant `axes`";

constexpr Operator operators[] = {
    {"ArgMax", 1, "N", "axis keepdims select_last_index", argExtreme<true>},
    {"ArgMin", 1, "N", "axis keepdims select_last_index", argExtreme<false>},
    {"CumProd", 26, "Ni", "exclusive reverse", cumulative<Combiner::Product>, "Constant `axis`"},
    {"CumSum", 11, "Ni", "exclusive reverse", cumulative<Combiner::Sum>, "Constant `axis`"},
    {"ReduceL1", 1, "N|i", reduceAttributes, reduction<l1>, knownAxes},
    {"ReduceL2", 1, "N|i", reduceAttributes, reduction<l2>, knownAxes},
    {"ReduceLogSum", 1, "N|i", reduceAttributes, reduction<logSum>, knownAxes},
    {"ReduceLogSumExp", 1, "N|i", reduceAttributes, reduction<logSumExp>, knownAxes},
    {"ReduceMax", 1, "T|i", reduceAttributes, reduction<greatest>, knownAxes},
    {"ReduceMean", 1, "N|i", reduceAttributes, reduction<mean>, knownAxes},
    {"ReduceMin", 1, "T|i", reduceAttributes, reduction<least>, knownAxes},
    {"ReduceProd", 1, "N|i", reduceAttributes, reduction<prod>, knownAxes},
    {"ReduceSum", 1, "N|i", reduceAttributes, reduction<sum>, knownAxes},
    {"ReduceSumSquare", 1, "N|i", reduceAttributes, reduction<sumSquare>, knownAxes},
};

} // namespace

ArrayRef<Operator> reductionOperators() { return operators; }

} // namespace castnn::onnx
