// Copies a tensor into the order in which a routine gathers from it. RoiAlign takes all channels of
// a pixel at once, which in NCHW would each be in another cache line.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/StoredOrder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// Whether `index` is the coordinate `dim` of its region, or a sum with it.
static bool follows(Value index, size_t dim) {
  if (auto sum = index.getDefiningOp<arith::AddIOp>())
    return follows(sum.getLhs(), dim) || follows(sum.getRhs(), dim);
  auto coordinate = index.getDefiningOp<IndexOp>();
  return coordinate && coordinate.getDim() == dim;
}

/// Whether each task only stores one element, next to that of the task before.
static bool storesRows(RoutineOp routine) {
  Region &body = routine.getBody();
  if (body.getNumArguments() != 1 || !body.getArgument(0).hasOneUse())
    return false;
  auto store = dyn_cast<memref::StoreOp>(*body.getArgument(0).user_begin());
  return store && store->getParentOp() == routine && !store.getIndices().empty() &&
         follows(store.getIndices().back(), routine.getTasks().size() - 1);
}

static void transposeSources(RoutineOp routine) {
  constexpr int64_t leastLanes = 4;
  constexpr int64_t assumedTrips = 2;
  ArrayRef<int64_t> tasks = routine.getTasks();
  if (tasks.empty() || tasks.back() < leastLanes || !storesRows(routine))
    return;

  // By the tensor, and its dimension along which the last tasks run.
  llvm::MapVector<std::pair<Value, int64_t>, SmallVector<GatherOp>> strided;
  routine.walk([&](GatherOp gather) {
    for (auto [dim, index] : llvm::enumerate(gather.getIndices()))
      if (follows(index, tasks.size() - 1) && rootOffset(gather.getTensor()).strideOf(dim) != 1)
        return strided[{gather.getTensor(), dim}].push_back(gather);
  });
  for (auto &[source, gathers] : strided) {
    int64_t loads = 0;
    for (GatherOp gather : gathers)
      loads += product(tasks) * (gather->getParentOfType<scf::ForOp>() ? assumedTrips : 1);
    // Copying an element takes about as long as one strided load.
    if (loads < elementCount(source.first) || elementCount(source.first) == 0)
      continue;
    OpBuilder ir(routine);
    Value copy = storedWithAxisMoved(GraphBuilder(ir, routine.getLoc()), source.first,
                                     source.second, std::ssize(shapeOf(source.first)) - 1);
    for (GatherOp gather : gathers)
      gather.getTensorMutable().set(copy);
  }
}

void transposeGathered(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    if (auto routine = dyn_cast<RoutineOp>(op))
      transposeSources(routine);
  });
}

} // namespace castnn
