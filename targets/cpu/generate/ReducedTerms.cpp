#include "targets/cpu/generate/ReducedTerms.h"

#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Workload.h"
#include "compiler/support/Counts.h"

using namespace mlir;

namespace castnn::cpu {

static Type termType(graph::ReduceOp op) { return graph::yieldedBy(op.getBody())[0].getType(); }

Type accumulatorType(graph::ReduceOp op) {
  auto integer = dyn_cast<IntegerType>(termType(op));
  return integer && integer.getWidth() < 32 ? IntegerType::get(op.getContext(), 32) : termType(op);
}

graph::Combiner accumulatorCombiner(graph::ReduceOp op) {
  using enum graph::Combiner;
  graph::Combiner own = op.getCombiner();
  if (accumulatorType(op) == termType(op))
    return own;
  return own == UnsignedMax ? Max : own == UnsignedMin ? Min : own;
}

Val emitTerm(KernelBuilder &k, graph::ReduceOp op, ArrayRef<Index> at, Lanes lanes) {
  bool isUnsigned = accumulatorCombiner(op) != op.getCombiner();
  Val term = emitRegion(k, op.getBody(), at, {}, lanes);
  return convert(term.asUnsigned(isUnsigned), accumulatorType(op));
}

void storeTotal(KernelBuilder &k, graph::ReduceOp op, ArrayRef<Index> at, Val total, Lanes lanes) {
  storeElements(k, op, at, convert(total, termType(op)), lanes);
}

double cyclesPerResult(graph::ReduceOp op) {
  return real(product(op.getExtents())) * (1 + real(instructionsIn(op.getBody())) / 2);
}

} // namespace castnn::cpu
