// The kernel for a routine. Its tasks are independent, so neighbours can be the lanes of a vector,
// as where a loop stacks its rows or a slice is assigned.
#include "compiler/generate/PlainLowering.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Workload.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/LoopInterchange.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/RowInvariants.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace castnn::cpu {

/// Whether a row of tasks may share the scalars that do not vary along it, as the channels of a
/// sampled pixel share its taps.
static bool sharesScalars(graph::RoutineOp op) {
  return op.getInits().empty() && op.getNumResults() == 1 && graph::boxOf(op).size(-1).min() > 0;
}

static bool runsInVectors(graph::RoutineOp op, const InstructionSet &isa) {
  ArrayRef<int64_t> tasks = op.getTasks();
  constexpr int64_t leastSharingTasks = 3;
  return !tasks.empty() && tasks.back() >= (sharesScalars(op) ? leastSharingTasks : isa.lanes) &&
         canVectorize(op.getBody(), joined(domainIndices(tasks.drop_back()),
                                           Index::variable(Lanes::variable, 0, tasks.back() - 1)));
}

/// Whether a loop stores at each step of what it carries, as a running total does, or updates a
/// tensor, as a scatter does. Its tasks then take each step together, and so pass through memory in
/// order.
static bool isScan(graph::RoutineOp op) {
  WalkResult result = op.walk([&](memref::StoreOp store) {
    auto loop = dyn_cast<scf::ForOp>(store->getParentOp());
    bool updates = !op.getInits().empty() && store->getParentOfType<scf::ForOp>();
    return updates || (loop && loop.getNumResults() > 0) ? WalkResult::interrupt()
                                                         : WalkResult::advance();
  });
  return result.wasInterrupted();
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
    constexpr int64_t longScannedRow = 1 << 10;
    constexpr int64_t leastScannedVectors = 3;
    int64_t columns = tasks.back();
    bool scans = isScan(op) && box.size(-1).max() >= leastScannedVectors * isa.lanes;
    int64_t parts = ceilDiv(columns, scans ? longScannedRow : longRow);
    cycles *= real(ceilDiv(columns, parts * isa.lanes));
    forEachItem(
        k, "row", box.dropBack(1).count() * parts, cycles,
        [&](const Index &item) {
          Indices row = k.delinearize(item / parts, box.dropBack(1));
          Operation *rowLoop = k.ir().getInsertionBlock()->getParentOp();
          scf::ForOp vectorLoop;
          auto emitAt = [&](const Index &column, Lanes lanes) {
            if (lanes.count == isa.lanes)
              vectorLoop = dyn_cast<scf::ForOp>(k.ir().getInsertionBlock()->getParentOp());
            emitRegion(k, op.getBody(), joined(row, column + lanes.index()), {}, lanes);
          };
          auto emitRow = [&] {
            forEachVectorExactly(k, "column", box.takeBack(1), isa.lanes, emitAt, item % parts,
                                 parts);
          };
          if (sharesScalars(op) && !scans)
            hoistRowInvariants(k, op.getResult(0), emitRow);
          else
            emitRow();
          // Whole rows are one stream in memory. Parts of rows are short ones, and come sooner
          // several at a time.
          if (scans && vectorLoop && vectorLoop != rowLoop)
            sinkLoop(k, vectorLoop, columns / isa.lanes / parts + 1,
                     /*jammedSteps=*/parts > 1 ? 4 : 1);
        },
        box.size(-1));
  } else {
    forEachItem(k, "item", box.count(), cycles,
                [&](const Index &item) { emitPlain(k, op, k.delinearize(item, box)); });
  }
  k.launch();
}

} // namespace castnn::cpu
