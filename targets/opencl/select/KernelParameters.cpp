// Joins the tensors that an op's regions read, and gives the reads views of the result.
#include "targets/opencl/select/KernelParameters.h"

#include "compiler/rewrite/Graph.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <map>

using namespace mlir;

namespace castnn::opencl {

static SmallVector<Value> tensorsReadBy(Operation *op) {
  llvm::SetVector<Value> tensors;
  op->walk([&](Operation *inner) {
    if (auto read = dyn_cast<graph::ReadOp>(inner))
      tensors.insert(read.getTensor());
    else if (auto gather = dyn_cast<graph::GatherOp>(inner))
      tensors.insert(gather.getTensor());
  });
  tensors.remove_if([](Value tensor) { return elementCount(tensor) == 0; });
  return tensors.takeVector();
}

static void join(Operation *op, ArrayRef<Value> tensors) {
  OpBuilder ir(op);
  GraphBuilder graph(ir, op->getLoc());
  auto flatten = [&](Value tensor) { return graph.reshape(tensor, elementCount(tensor)); };
  // Without the copy, later passes would lead each read back to its own piece.
  const Value joined = graph.copy(graph.concat(llvm::map_to_vector(tensors, flatten), 0));
  int64_t start = 0;
  for (Value tensor : tensors) {
    const Value piece =
        graph.reshape(graph.slice(joined, 0, start, elementCount(tensor)), graph::shapeOf(tensor));
    tensor.replaceUsesWithIf(piece,
                             [&](OpOperand &use) { return op->isProperAncestor(use.getOwner()); });
    start += elementCount(tensor);
  }
}

void joinSurplusTensors(func::FuncOp model, int64_t maxPointers) {
  // The fault flag, what the kernels of one op pass to each other, and the table of sizes.
  const int64_t generatorsPointers = graph::hasVaryingSizes(model) ? 5 : 4;
  forEachOp(model.getBody(), [&](Operation *op) {
    if (!isa<graph::ProducerOp, graph::RoutineOp>(op))
      return;
    // Reads of one concatenation can turn out to be reads of many tensors.
    bypassViews(op);
    const SmallVector<Value> tensors = tensorsReadBy(op);
    int64_t surplus = std::ssize(tensors) + op->getNumOperands() + op->getNumResults() +
                      generatorsPointers - maxPointers;
    // Equal sizes keep their order, so that a model always compiles to the same kernels.
    std::multimap<int64_t, Value> bySize;
    for (const Value tensor : tensors)
      bySize.emplace(elementCount(tensor), tensor);
    llvm::MapVector<Type, SmallVector<Value>> byType;
    for (const Value tensor : llvm::make_second_range(bySize)) {
      if (surplus <= 0)
        break;
      SmallVector<Value> &group = byType[graph::typeOf(tensor).getElementType()];
      surplus -= !group.empty();
      group.push_back(tensor);
    }
    for (const auto &[type, group] : byType)
      if (group.size() > 1)
        join(op, group);
  });
}

} // namespace castnn::opencl
