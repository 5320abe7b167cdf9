// The kernels that give each work-item a piece of an operation's domain, and run on any device.
#include "compiler/generate/ScalarRegion.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/WorkItems.h"

using namespace mlir;

namespace castnn::opencl {

/// Whether work-items can take four neighbouring elements of `map` each.
static bool runsInVectors(graph::MapOp map, Lanes lanes) {
  Shape vectors(map.getType().getShape());
  if (vectors.empty() || vectors.back() % lanes.width != 0)
    return false;
  vectors.back() /= lanes.width;
  Indices at = domainIndices(vectors);
  at.back() = at.back() * lanes.width + lanes.index();
  return canVectorize(map.getBody(), at);
}

void addPlain(PlanBuilder &plan, Operation *op) {
  auto routine = dyn_cast<graph::RoutineOp>(op);
  Shape domain(routine ? routine.getTasks() : graph::shapeOf(op->getResult(0)));
  if (product(domain) == 0)
    return;
  const Lanes lanes = Lanes::full(4);
  auto map = dyn_cast<graph::MapOp>(op);
  const bool inVectors = map && runsInVectors(map, lanes);
  if (inVectors)
    domain.back() /= lanes.width;
  KernelBuilder k(plan, op, op->getName().stripDialect());
  launchItems(k, product(domain), [&](const Index &item) {
    Indices at = delinearize(item, domain);
    if (!inVectors)
      return emitPlain(k, op, at);
    at.back() = at.back() * lanes.width + lanes.index();
    storeElements(k, map, at, Val(), lanes);
  });
}

} // namespace castnn::opencl
