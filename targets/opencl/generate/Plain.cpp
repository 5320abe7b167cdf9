// The kernels that give each work-item a piece of an operation's domain, and run on any device.
#include "compiler/generate/PlainLowering.h"
#include "compiler/generate/ScalarRegion.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/WorkItems.h"

using namespace mlir;

namespace castnn::opencl {

/// From the indices of a vector to those of its elements.
static Indices acrossLanes(Indices at) {
  at.back() = at.back() * vectorLanes + wholeVector.index();
  return at;
}

/// Whether work-items can take four neighbouring elements of `map` each.
static bool runsInVectors(graph::MapOp map) {
  Shape vectors(map.getType().getShape());
  if (vectors.empty() || vectors.back() % vectorLanes != 0)
    return false;
  // The copy of a port must not pass the end of a row.
  if (map.getSizes() && !isSame(graph::limitsOf(map).size(-1) % vectorLanes, 0))
    return false;
  vectors.back() /= vectorLanes;
  return canVectorize(map.getBody(), acrossLanes(domainIndices(vectors)));
}

void addPlain(PlanBuilder &plan, Operation *op) {
  const Box box = graph::boxOf(op);
  auto map = dyn_cast<graph::MapOp>(op);
  const bool inVectors = map && runsInVectors(map);
  KernelBuilder k(plan, op, op->getName().stripDialect());
  launchOver(k, inVectors ? tiled(box, box.rank() - 1, vectorLanes) : box, [&](const Indices &at) {
    if (inVectors)
      storeElements(k, map, acrossLanes(at), Val(), wholeVector);
    else
      emitPlain(k, op, at);
  });
}

} // namespace castnn::opencl
