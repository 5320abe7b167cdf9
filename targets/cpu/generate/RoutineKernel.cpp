// The kernel for a routine. Its tasks are independent, so neighbours can be the lanes of a vector,
// as where a loop stacks its rows or a slice is assigned.
#include "compiler/generate/PlainLowering.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Workload.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/Loops.h"

using namespace mlir;

namespace castnn::cpu {

static bool runsInVectors(graph::RoutineOp op, const InstructionSet &isa) {
  ArrayRef<int64_t> tasks = op.getTasks();
  return !tasks.empty() && tasks.back() >= isa.lanes &&
         canVectorize(op.getBody(), joined(domainIndices(tasks.drop_back()),
                                           Index::variable(Lanes::variable, 0, tasks.back() - 1)));
}

void generateRoutine(graph::RoutineOp op, const InstructionSet &isa, PlanBuilder &plan) {
  ArrayRef<int64_t> tasks = op.getTasks();
  if (product(tasks) == 0)
    return;
  KernelBuilder k(plan, op, "routine");
  Box box = graph::boxOf(op);
  double cycles = real(instructionsIn(op.getBody()));
  if (runsInVectors(op, isa)) {
    // A long row is shared out too.
    constexpr int64_t longRow = 1 << 14;
    int64_t columns = tasks.back();
    int64_t parts = ceilDiv(columns, longRow);
    cycles *= real(ceilDiv(columns, parts * isa.lanes));
    forEachItem(
        k, "row", box.dropBack(1).count() * parts, cycles,
        [&](const Index &item) {
          Indices row = k.delinearize(item / parts, box.dropBack(1));
          auto emitAt = [&](const Index &column, Lanes lanes) {
            emitRegion(k, op.getBody(), joined(row, column + lanes.index()), {}, lanes);
          };
          forEachVectorExactly(k, "column", box.takeBack(1), isa.lanes, emitAt, item % parts,
                               parts);
        },
        box.size(-1));
  } else {
    forEachItem(k, "item", box.count(), cycles,
                [&](const Index &item) { emitPlain(k, op, k.delinearize(item, box)); });
  }
  k.launch();
}

} // namespace castnn::cpu
