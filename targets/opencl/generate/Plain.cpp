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
  vectors.back() /= vectorLanes;
  return canVectorize(map.getBody(), acrossLanes(domainIndices(vectors)));
}

void addPlain(PlanBuilder &plan, Operation *op) {
  auto routine = dyn_cast<graph::RoutineOp>(op);
  Shape domain(routine ? routine.getTasks() : graph::shapeOf(op->getResult(0)));
  if (product(domain) == 0)
    return;
  auto map = dyn_cast<graph::MapOp>(op);
  const bool inVectors = map && runsInVectors(map);
  if (inVectors)
    domain.back() /= vectorLanes;
  KernelBuilder k(plan, op, op->getName().stripDialect());
  launchItems(k, product(domain), [&](const Index &item) {
    const Indices at = delinearize(item, domain);
    if (inVectors)
      storeElements(k, map, acrossLanes(at), Val(), wholeVector);
    else
      emitPlain(k, op, at);
  });
}

} // namespace castnn::opencl
