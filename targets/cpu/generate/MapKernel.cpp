// The kernel for a map, in vectors along the last dimensions.
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Workload.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/Strides.h"
#include "targets/cpu/schedule/Tasks.h"

using namespace mlir;

namespace castnn::cpu {

void generateMap(graph::MapOp op, const InstructionSet &isa, PlanBuilder &plan) {
  ArrayRef<int64_t> shape = op.getType().getShape();
  Box box = graph::boxOf(op);
  size_t merged = mergeableDims(op.getBody(), shape.size(), gaplessDims(box), op);
  Box liveRows = box.dropBack(static_cast<int64_t>(merged));
  Box liveColumns = box.takeBack(static_cast<int64_t>(merged));
  ArrayRef<int64_t> outer = shape.drop_back(merged);
  ArrayRef<int64_t> inner = shape.take_back(merged);
  int64_t rows = product(outer);
  int64_t columns = product(inner);

  // Whether vectors are possible may depend on their place, as at the edges of a padded read.
  constexpr int64_t leastVectorColumns = 3;
  Indices anyRow = domainIndices(outer);
  Index anyLanes = Lanes::full(std::min(columns, isa.lanes)).index();
  bool useVectors = columns >= leastVectorColumns &&
                    canVectorize(op.getBody(), joined(anyRow, delinearize(anyLanes, inner)));
  int64_t width = useVectors ? isa.lanes : 1;

  double rowCycles = real(ceilDiv(columns, width)) * (1 + real(instructionsIn(op.getBody())) / 2);
  int64_t tasks = taskCountFor(real(rows) * rowCycles);
  int64_t parts =
      liveRows.count().typical() >= 2 * tasks ? 1 : std::min(tasks, ceilDiv(columns, isa.lanes));
  if (liveColumns.reach().varies()) {
    // Parts of a short row would cost more than its work does.
    constexpr int64_t leastVectors = 64;
    parts =
        std::clamp<int64_t>(liveColumns.reach().typical() / (leastVectors * isa.lanes), 1, parts);
  }

  KernelBuilder k(plan, op, "map");
  auto emitItem = [&](const Index &item) {
    Indices row = k.delinearize(item / parts, liveRows);
    auto emitAt = [&](const Index &column, Lanes lanes) {
      storeElements(k, op, joined(row, delinearize(column + lanes.index(), inner)), {},
                    useVectors ? lanes : Lanes());
    };
    bool heavy = useVectors && isHeavy(op.getBody());
    if (op.getSizes())
      forEachVectorExactly(k, "column", liveColumns, width, emitAt, item % parts, parts, heavy);
    else
      forEachVector(k, "column", {k, liveColumns}, width, emitAt, item % parts, parts, heavy);
  };
  forEachItem(k, "row", liveRows.count() * parts, rowCycles / real(parts), emitItem,
              liveColumns.reach());
  k.launch();
}

} // namespace castnn::cpu
