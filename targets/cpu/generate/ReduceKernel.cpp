// Kernels for reductions, with vectors along the results or along what is combined.
#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/PlainLowering.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Workload.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/Strides.h"

using namespace mlir;

namespace castnn::cpu {

static double cyclesPerResult(graph::ReduceOp op) {
  return real(product(op.getExtents())) * (1 + real(instructionsIn(op.getBody())) / 2);
}

/// The last dimension of more than one element, in `sizes`.
static std::optional<size_t> lastLongDim(ArrayRef<int64_t> sizes) {
  for (size_t dim = sizes.size(); dim > 0; --dim)
    if (sizes[dim - 1] > 1)
      return dim - 1;
  return std::nullopt;
}

/// Each lane is a result, along `dim`; a strip of several vectors is combined at once.
static void reduceAcrossResults(KernelBuilder &k, graph::ReduceOp op, size_t dim, int64_t width) {
  constexpr int64_t stripVectors = 4;
  ArrayRef<int64_t> shape = op.getType().getShape();
  int64_t stripWidth = stripVectors * width;
  Box box = graph::boxOf(op);
  Box extents = graph::limitsOf(op);
  SizeExpr strips = ceilDiv(box.size(static_cast<int64_t>(dim)), stripWidth);
  Val identity = identityOf(k, op.getCombiner(), VectorType::get(width, k.f32()));
  BlockedSum sum = BlockedSum::ofReduction(op.getCombiner(), identity.type());

  auto emitStrip = [&](const Indices &row, const Index &first, int64_t columns) {
    auto lanesOf = [&](int64_t vector) { return Lanes::upTo(width, columns - vector * width); };
    auto indicesOf = [&](int64_t vector) {
      Indices at = joined(row, first + vector * width + lanesOf(vector).index());
      at.resize(shape.size());
      return at;
    };
    Vals start(ceilDiv(columns, width), identity);
    auto addTerm = [&](const Indices &inner, Vals partial) {
      for (int64_t vector = 0; vector * width < columns; ++vector)
        partial[vector] = combine(
            op.getCombiner(), partial[vector],
            emitRegion(k, op.getBody(), joined(indicesOf(vector), inner), {}, lanesOf(vector)));
      return partial;
    };
    Vals totals = sum.loopNest(k, "r", k.sizesOf(extents), 1, start, addTerm);
    for (int64_t vector = 0; vector * width < columns; ++vector)
      storeElements(k, op, indicesOf(vector), totals[vector], lanesOf(vector));
  };

  Box outer = box.slice(0, static_cast<int64_t>(dim));
  forEachItem(
      k, "strip", outer.count() * strips, cyclesPerResult(op) * stripVectors,
      [&](const Index &item) {
        auto [number, strip] = k.split(item, strips);
        Indices row = k.delinearize(number, outer);
        int64_t rest = shape[dim] % stripWidth;
        k.when(
            k.less(strip, shape[dim] / stripWidth),
            [&] { emitStrip(row, strip * stripWidth, stripWidth); },
            [&] { emitStrip(row, shape[dim] - rest, rest); });
      },
      extents.count());
}

/// Each result is combined from vectors that run along the last `merged` of its extents.
static void reduceAlongExtents(KernelBuilder &k, graph::ReduceOp op, size_t merged, int64_t width) {
  Box box = graph::boxOf(op);
  Box extents = graph::limitsOf(op);
  Box inner = extents.takeBack(static_cast<int64_t>(merged));
  auto emitResult = [&](const Index &result) {
    Indices at = k.delinearize(result, box);
    Indices outerSizes = k.sizesOf(extents.dropBack(inner.rank()));
    Val total = reduceVectors(k, op.getCombiner(), outerSizes, {k, inner}, width,
                              [&](const Indices &outer, const Index &first, Lanes lanes) {
                                Indices all =
                                    joined(joined(at, outer),
                                           delinearize(first + lanes.index(), inner.shape()));
                                return emitRegion(k, op.getBody(), all, {}, lanes);
                              });
    storeElements(k, op, at, total);
  };
  forEachItem(k, "result", box.count(), cyclesPerResult(op) / real(width), emitResult,
              extents.count());
}

void generateReduce(graph::ReduceOp op, const InstructionSet &isa, PlanBuilder &plan) {
  Region &body = op.getBody();
  ArrayRef<int64_t> shape = op.getType().getShape();
  ArrayRef<int64_t> extents = op.getExtents();
  size_t merged = 0;
  std::optional<size_t> resultDim;
  if (product(extents) > 0) {
    std::optional<size_t> extentDim = lastLongDim(extents);
    if (extentDim && isContiguousAlong(body, shape.size() + *extentDim))
      merged = mergeableDims(body, shape.size() + extents.size(), gaplessDims(graph::limitsOf(op)));
    resultDim = lastLongDim(shape);
  }

  KernelBuilder k(plan, op, "reduce");
  if (resultDim && isContiguousAlong(body, *resultDim))
    reduceAcrossResults(k, op, *resultDim, isa.lanes);
  else if (product(extents.take_back(merged)) >= isa.lanes)
    reduceAlongExtents(k, op, merged, isa.lanes);
  else
    forEachItem(
        k, "result", graph::boxOf(op).count(), cyclesPerResult(op),
        [&](const Index &result) { emitPlain(k, op, k.delinearize(result, graph::boxOf(op))); },
        graph::limitsOf(op).count());
  k.launch();
}

} // namespace castnn::cpu
