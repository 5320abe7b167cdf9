// The kernels that give each work-item a piece of an operation's domain, and run on any device.
#include "compiler/generate/PlainLowering.h"
#include "compiler/generate/ScalarRegion.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/VectorForms.h"
#include "targets/opencl/generate/WorkItems.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace castnn::opencl {

/// Whether work-items can take four neighbouring elements of `map` each.
static bool runsInVectors(graph::MapOp map) {
  Shape vectors(map.getType().getShape());
  if (vectors.empty() || vectors.back() % vectorLanes != 0)
    return false;
  // The copy of a port must not pass the end of a row.
  if (map.getSizes() && !isSame(graph::limitsOf(map).size(-1) % vectorLanes, 0))
    return false;
  vectors.back() /= vectorLanes;
  return hasVectorForms(map.getBody(), acrossLanes(domainIndices(vectors)));
}

/// The length of the row, if all that a task does is store one in a loop, as an append to a cache
/// does. The trips are then independent.
static std::optional<int64_t> rowStoredBy(graph::RoutineOp routine) {
  Region &body = routine.getBody();
  if (body.getNumArguments() != 1 || !body.getArgument(0).hasOneUse() ||
      !llvm::hasSingleElement(body.getOps<scf::ForOp>()))
    return std::nullopt;
  scf::ForOp loop = *body.getOps<scf::ForOp>().begin();
  auto store = dyn_cast<memref::StoreOp>(*body.getArgument(0).user_begin());
  if (!store || store->getParentOp() != loop || loop.getNumResults() != 0 ||
      !llvm::is_contained(store.getIndices(), loop.getInductionVar()) ||
      getConstantIntValue(loop.getLowerBound()) != 0 || getConstantIntValue(loop.getStep()) != 1)
    return std::nullopt;
  return getConstantIntValue(loop.getUpperBound());
}

/// Gives each trip of such a loop a work-item, so that accesses coalesce.
static void addRowStores(PlanBuilder &plan, Operation *op, int64_t length) {
  KernelBuilder k(plan, op, op->getName().stripDialect());
  launchOver(k, graph::boxOf(op) + Box(length), [&](Indices at) {
    const Value column = k.value(at.pop_back_val()).get();
    emitPlain(k, op, at);
    scf::ForOp loop = *k.ir().getInsertionBlock()->getOps<scf::ForOp>().begin();
    loop.getBody()->back().erase();
    loop.getInductionVar().replaceAllUsesWith(column);
    loop->getBlock()->getOperations().splice(loop->getIterator(), loop.getBody()->getOperations());
    loop.erase();
  });
}

void addPlain(PlanBuilder &plan, Operation *op) {
  auto routine = dyn_cast<graph::RoutineOp>(op);
  if (const int64_t length = routine ? rowStoredBy(routine).value_or(0) : 0; length > 1)
    return addRowStores(plan, op, length);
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
