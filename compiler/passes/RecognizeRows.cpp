// Finds softmax, LayerNorm and RMSNorm where an exporter has decomposed them. Each ends in a map
// that divides by a sum over a row, so the search starts there and works backward.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Trace.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// Shorter rows do better as reductions that run across many of them at once.
constexpr int64_t minRowLength = 8;

/// The `x` and the constant of `x op constant`, in either order.
template <typename Op>
static std::pair<Term, double> withConstant(const Term &term) {
  auto [lhs, rhs] = term.operandsOf<Op>();
  if (std::optional<double> constant = rhs.constant())
    return {lhs, *constant};
  if (std::optional<double> constant = lhs.constant())
    return {rhs, *constant};
  return {};
}

/// The `x` and the `n` of `x / n` or `x * (1 / n)`.
static std::pair<Term, double> dividedByConstant(const Term &term) {
  if (auto [dividend, divisor] = term.operandsOf<arith::DivFOp>(); divisor.constant())
    return {dividend, *divisor.constant()};
  auto [factor, constant] = withConstant<arith::MulFOp>(term);
  return {factor, 1 / constant};
}

static Term reciprocalOf(const Term &term) {
  auto [dividend, divisor] = term.operandsOf<arith::DivFOp>();
  return dividend.constant() == 1 ? divisor : Term();
}

static Term powerBase(const Term &term, double exponent) {
  auto [base, power] = term.operandsOf<math::PowFOp>();
  return power.constant() == exponent ? base : Term();
}

static Term radicandOf(const Term &term) {
  Term radicand = term.operandsOf<math::SqrtOp>().first;
  return radicand ? radicand : powerBase(term, 0.5);
}

namespace {

/// The dimensions of a map's domain along which one total of a reduction is constant.
class Row {
public:
  Row(MapOp map, const Term &total) : map(map), coordinates(domainIndices(shapeOf(map))) {
    if (!total.reduction())
      return;
    Indices at = total.traced().coordinates();
    for (unsigned dim = 0; dim < coordinates.size(); ++dim) {
      bool varies = llvm::any_of(at, [&](const Index &index) { return index.dependsOn(dim); });
      (varies ? across : along).push_back(dim);
      (varies ? outerShape : rowShape).push_back(shapeOf(map)[dim]);
    }
  }

  /// What the element at the map's coordinates adds to `total`, if that combines just its row.
  Term termOf(const Term &total, Combiner combiner) const {
    ReduceOp reduce = total.reduction();
    if (!reduce || sizesOf(reduce) || reduce.getCombiner() != combiner ||
        product(reduce.getExtents()) != length())
      return {};
    Indices at = total.traced().coordinates();
    Indices inRow;
    for (unsigned dim : along) {
      if (llvm::any_of(at, [&](const Index &index) { return index.dependsOn(dim); }))
        return {};
      inRow.push_back(coordinates[dim]);
    }
    at.append(delinearize(linearize(inRow, rowShape), reduce.getExtents()));
    return {reduce.getBody(), at};
  }

  Term termOfMean(const Term &mean) const {
    auto [total, count] = dividedByConstant(mean);
    constexpr double rounding = 1e-6;
    return std::abs(count / static_cast<double>(length()) - 1) < rounding
               ? termOf(total, Combiner::Sum)
               : Term();
  }

  /// Replaces the map with what `build` makes of the rows of `x`, if those are contiguous.
  bool replace(const Term &x, function_ref<Value(GraphBuilder &, Value)> build) {
    ReadOp read = x.read();
    if (!read || !read.getType().isF32() || length() < minRowLength)
      return false;
    Shape shape = outerShape;
    shape.push_back(length());
    Indices own = domainIndices(shape);
    Indices inMap(coordinates.size());
    Indices inRows;
    Indices inRow;
    for (auto [number, dim] : llvm::enumerate(across)) {
      inMap[dim] = own[number];
      inRows.push_back(coordinates[dim]);
    }
    for (auto [dim, index] : llvm::zip_equal(along, delinearize(own.back(), rowShape))) {
      inMap[dim] = index;
      inRow.push_back(coordinates[dim]);
    }
    inRows.push_back(linearize(inRow, rowShape));
    Indices source = applyMap(read.getMap(), substitute(x.coordinates(), inMap));
    std::optional<Shape> strides = rootOffset(read.getTensor(), source).strides(shape.size());
    if (!strides || strides->back() != 1)
      return false;

    OpBuilder ir(map);
    GraphBuilder graph(ir, locationAfter(rootOf(read.getTensor())));
    Value result = build(graph, graph.view(read.getTensor(), shape, source));
    replaceOp(map, graph.view(result, shapeOf(map), inRows));
    return true;
  }

private:
  int64_t length() const { return product(rowShape); }

  /// The nodes between `input` and the map.
  Location locationAfter(Value input) const {
    llvm::SetVector<Operation *> ops;
    ops.insert(map);
    for (size_t next = 0; next < ops.size(); ++next)
      for (Value tensor : tensorsUsedBy(ops[next]))
        if (Value root = rootOf(tensor);
            root != input && isa_and_nonnull<MapOp, ReduceOp>(root.getDefiningOp()))
          ops.insert(root.getDefiningOp());
    auto locations =
        llvm::map_to_vector(llvm::reverse(ops), [](Operation *op) { return op->getLoc(); });
    return FusedLoc::get(input.getContext(), locations);
  }

  MapOp map;
  Indices coordinates;
  SmallVector<unsigned> across;
  SmallVector<unsigned> along;
  Shape outerShape;
  Shape rowShape;
};

} // namespace

/// `exp(x - max(x)) / total`, where the total is the sum of those.
static bool recognizeSoftmax(MapOp map, const Term &weight, const Term &total) {
  Row row(map, total);
  auto [x, greatest] = weight.operandsOf<math::ExpOp>().first.operandsOf<arith::SubFOp>();
  return row.termOf(total, Combiner::Sum).sameAs(weight) &&
         row.termOf(greatest, Combiner::Max).sameAs(x) &&
         row.replace(x, [](GraphBuilder &graph, Value rows) { return graph.softmax(rows); });
}

/// `d / sqrt(radicand)`, where that is `mean(d * d) + epsilon` and `d` is `x` or `x - mean(x)`.
static bool recognizeNorm(MapOp map, const Term &deviation, const Term &radicand) {
  auto [variance, epsilon] = withConstant<arith::AddFOp>(radicand);
  Row row(map, dividedByConstant(variance).first);
  auto [lhs, rhs] = row.termOfMean(variance).operandsOf<arith::MulFOp>();
  if (!lhs.sameAs(deviation) || !rhs.sameAs(deviation))
    return false;
  auto [x, mean] = deviation.operandsOf<arith::SubFOp>();
  bool centered = row.termOfMean(mean).sameAs(x);
  return row.replace(centered ? x : deviation,
                     [&, epsilon = epsilon](GraphBuilder &graph, Value rows) {
                       return graph.norm(rows, epsilon, centered);
                     });
}

static bool recognizeQuotient(MapOp map, const Term &dividend, const Term &divisor) {
  return divisor && (recognizeSoftmax(map, dividend, divisor) ||
                     recognizeNorm(map, dividend, radicandOf(divisor)));
}

static bool recognizeProduct(MapOp map, const Term &value, const Term &factor) {
  return factor && (recognizeQuotient(map, value, reciprocalOf(factor)) ||
                    recognizeNorm(map, value, powerBase(factor, -0.5)));
}

void recognizeRowOps(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    auto map = dyn_cast<MapOp>(op);
    if (!map || elementCount(map) == 0)
      return;
    Term result(map.getBody(), domainIndices(shapeOf(map)));
    auto [dividend, divisor] = result.operandsOf<arith::DivFOp>();
    auto [lhs, rhs] = result.operandsOf<arith::MulFOp>();
    if (!recognizeQuotient(map, dividend, divisor) && !recognizeProduct(map, lhs, rhs))
      recognizeProduct(map, rhs, lhs);
  });
}

} // namespace castnn
