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
  double cycles = real(instructionsIn(op.getBody()));
  if (runsInVectors(op, isa)) {
    // A long row is shared out too.
    constexpr int64_t longRow = 1 << 14;
    int64_t columns = tasks.back();
    int64_t parts = ceilDiv(columns, longRow);
    cycles *= real(ceilDiv(columns, parts * isa.lanes));
    forEachItem(k, "row", product(tasks.drop_back()) * parts, cycles, [&](const Index &item) {
      Indices row = delinearize(item / parts, tasks.drop_back());
      auto emitAt = [&](const Index &column, Lanes lanes) {
        emitRegion(k, op.getBody(), joined(row, column + lanes.index()), {}, lanes);
      };
      forEachVector(k, "column", columns, isa.lanes, emitAt, item % parts, parts);
    });
  } else {
    forEachItem(k, "item", product(tasks), cycles,
                [&](const Index &item) { emitPlain(k, op, delinearize(item, tasks)); });
  }
  k.launch();
}

} // namespace castnn::cpu
