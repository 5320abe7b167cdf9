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
  int64_t strips = ceilDiv(shape[dim], stripWidth);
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
    Vals totals = sum.loopNest(k, "r", op.getExtents(), 1, start, addTerm);
    for (int64_t vector = 0; vector * width < columns; ++vector)
      storeElements(k, op, indicesOf(vector), totals[vector], lanesOf(vector));
  };

  ArrayRef<int64_t> outer = shape.take_front(dim);
  forEachItem(k, "strip", product(outer) * strips, cyclesPerResult(op) * stripVectors,
              [&](const Index &item) {
                Indices row = delinearize(item / strips, outer);
                int64_t rest = shape[dim] % stripWidth;
                Index strip = item % strips;
                k.when(
                    k.less(strip, shape[dim] / stripWidth),
                    [&] { emitStrip(row, strip * stripWidth, stripWidth); },
                    [&] { emitStrip(row, shape[dim] - rest, rest); });
              });
}

/// Each result is combined from vectors that run along the last `merged` of its extents.
static void reduceAlongExtents(KernelBuilder &k, graph::ReduceOp op, size_t merged, int64_t width) {
  ArrayRef<int64_t> shape = op.getType().getShape();
  ArrayRef<int64_t> inner = op.getExtents().take_back(merged);
  double cycles = cyclesPerResult(op) / real(width);
  forEachItem(k, "result", product(shape), cycles, [&](const Index &result) {
    Indices at = delinearize(result, shape);
    Val total =
        reduceVectors(k, op.getCombiner(), op.getExtents().drop_back(merged), product(inner), width,
                      [&](const Indices &outer, const Index &first, Lanes lanes) {
                        Indices all =
                            joined(joined(at, outer), delinearize(first + lanes.index(), inner));
                        return emitRegion(k, op.getBody(), all, {}, lanes);
                      });
    storeElements(k, op, at, total);
  });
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
      merged = mergeableDims(body, shape.size() + extents.size(), extents.size());
    resultDim = lastLongDim(shape);
  }

  KernelBuilder k(plan, op, "reduce");
  if (resultDim && isContiguousAlong(body, *resultDim))
    reduceAcrossResults(k, op, *resultDim, isa.lanes);
  else if (product(extents.take_back(merged)) >= isa.lanes)
    reduceAlongExtents(k, op, merged, isa.lanes);
  else
    forEachItem(k, "result", product(shape), cyclesPerResult(op),
                [&](const Index &result) { emitPlain(k, op, delinearize(result, shape)); });
  k.launch();
}

} // namespace castnn::cpu
