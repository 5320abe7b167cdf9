// Kernels for reductions, with vectors along the results or along what is combined.
#include "compiler/generate/PlainLowering.h"
#include "compiler/generate/ScalarRegion.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/ReduceColumns.h"
#include "targets/cpu/generate/ReducedTerms.h"
#include "targets/cpu/generate/Strides.h"

using namespace mlir;

namespace castnn::cpu {

/// The last dimension of more than one element, in `sizes`.
static std::optional<size_t> lastLongDim(ArrayRef<int64_t> sizes) {
  for (size_t dim = sizes.size(); dim > 0; --dim)
    if (sizes[dim - 1] > 1)
      return dim - 1;
  return std::nullopt;
}

/// Each result is combined from vectors that run along the last `merged` of its extents.
static void reduceAlongExtents(KernelBuilder &k, graph::ReduceOp op, size_t merged, int64_t width) {
  Box box = graph::boxOf(op);
  Box extents = graph::limitsOf(op);
  Box inner = extents.takeBack(static_cast<int64_t>(merged));
  auto emitResult = [&](const Index &result) {
    Indices at = k.delinearize(result, box);
    Indices outerSizes = k.sizesOf(extents.dropBack(inner.rank()));
    auto term = [&](const Indices &outer, const Index &first, Lanes lanes) {
      Indices last = delinearize(first + lanes.index(), inner.shape());
      return emitTerm(k, op, joined(joined(at, outer), last), lanes);
    };
    storeTotal(k, op, at,
               reduceVectors(k, accumulatorCombiner(op), outerSizes, {k, inner}, width, term,
                             accumulatorType(op)));
  };
  forEachItem(k, "result", box.count(), cyclesPerResult(op) / real(width), emitResult,
              extents.count());
}

/// Whether the results along `dim` fill vectors, though their terms may not be neighbours.
static bool fillsLanes(graph::ReduceOp op, size_t dim, int64_t width) {
  SmallVector<int64_t> domain = graph::domainOf(op.getBody());
  return domain[dim] >= width / 2 &&
         canVectorize(op.getBody(), replaced(domainIndices(domain), static_cast<int64_t>(dim),
                                             Lanes::full(domain[dim]).index()));
}

void generateReduce(graph::ReduceOp op, const InstructionSet &isa, PlanBuilder &plan) {
  Region &body = op.getBody();
  ArrayRef<int64_t> shape = op.getType().getShape();
  ArrayRef<int64_t> extents = op.getExtents();
  size_t merged = 0;
  std::optional<size_t> resultDim;
  // A widened accumulator has another identity, which a result with no terms would show.
  bool isWidened = accumulatorType(op) != op.getComputedType();
  if (product(extents) > 0 && !(isWidened && graph::limitsOf(op).count().min() == 0)) {
    std::optional<size_t> extentDim = lastLongDim(extents);
    if (extentDim && isContiguousAlong(body, shape.size() + *extentDim))
      merged = mergeableDims(body, shape.size() + extents.size(), gaplessDims(graph::limitsOf(op)));
    resultDim = lastLongDim(shape);
  }

  int64_t run = product(extents.take_back(merged));
  bool hasLongRuns = run >= isa.lanes;
  if (resultDim && (isContiguousAlong(body, *resultDim) ||
                    (run > 1 && !hasLongRuns && fillsLanes(op, *resultDim, isa.lanes))))
    return reduceColumns(op, *resultDim, isa, plan);
  KernelBuilder k(plan, op, "reduce");
  if (hasLongRuns)
    reduceAlongExtents(k, op, merged, isa.lanes);
  else
    forEachItem(
        k, "result", graph::boxOf(op).count(), cyclesPerResult(op),
        [&](const Index &result) { emitPlain(k, op, k.delinearize(result, graph::boxOf(op))); },
        graph::limitsOf(op).count());
  k.launch();
}

} // namespace castnn::cpu
