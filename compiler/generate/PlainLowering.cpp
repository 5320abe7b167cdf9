#include "compiler/generate/PlainLowering.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/support/IndexLists.h"

using namespace mlir;

namespace castnn {

static Val emitReduction(KernelBuilder &k, graph::ReduceOp reduce, ArrayRef<Index> indices) {
  Val identity = identityOf(k, reduce.getCombiner(), reduce.getEpilogue().getArgument(0).getType());
  BlockedSum sum = BlockedSum::ofReduction(reduce.getCombiner(), identity.type());
  return sum.loopNest(k, "r", k.sizesOf(graph::limitsOf(reduce)), 1, {identity},
                      [&](const Indices &inner, const Vals &total) {
                        return Vals{
                            combine(reduce.getCombiner(), total[0],
                                    emitRegion(k, reduce.getBody(), joined(indices, inner)))};
                      })[0];
}

void emitPlain(KernelBuilder &k, Operation *op, ArrayRef<Index> indices) {
  if (auto routine = dyn_cast<graph::RoutineOp>(op)) {
    emitRegion(k, routine.getBody(), indices);
    return;
  }
  auto reduce = dyn_cast<graph::ReduceOp>(op);
  storeElements(k, cast<graph::ProducerOp>(op), indices,
                reduce ? emitReduction(k, reduce, indices) : Val());
}

} // namespace castnn
