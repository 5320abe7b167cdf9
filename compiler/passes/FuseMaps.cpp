// Fuses every map that can be, in one walk from the inputs to the outputs.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Fusion.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// Pieces that no op writes are each copied into their concatenation. Where its rows have only a
/// few elements, every copy would pass over all of its memory, so one map interleaves them instead.
static Operation *interleavePieces(ConcatOp concat) {
  constexpr int64_t longestRow = 8;
  constexpr size_t mostPieces = 4;
  constexpr int64_t leastElements = 1 << 12;
  size_t axis = concat.getAxis();
  ArrayRef<int64_t> shape = shapeOf(concat);
  auto isCopied = [](Value piece) {
    return elementCount(piece) > 0 &&
           (isa<BlockArgument>(rootOf(piece)) || isConstantTensor(piece));
  };
  if (product(shape.drop_front(axis)) > longestRow || product(shape) < leastElements ||
      concat.getInputs().size() > mostPieces || !llvm::all_of(concat.getInputs(), isCopied) ||
      hasVaryingSizes(concat->getParentOfType<func::FuncOp>()))
    return concat;
  OpBuilder ir(concat);
  Value map = GraphBuilder(ir, concat.getLoc()).map(shape, [&](ElementBuilder &b) {
    Val element;
    int64_t begin = 0;
    for (Value piece : concat.getInputs()) {
      int64_t size = shapeOf(piece)[axis];
      Indices at = b.indices();
      at[axis] = (at[axis] - begin) % size;
      Val own = b.read(piece, at);
      element = element ? select(b.less(b.index(axis), begin), element, own) : own;
      begin += size;
    }
    return element;
  });
  replaceOp(concat, map);
  return map.getDefiningOp();
}

/// Each step may make `op` the only user of one more tensor. In `x * sigmoid(x)` the product joins
/// the sigmoid, which is then alone in using `x`, and joins the op that gives it.
static void fuse(Operation *op) {
  if (auto concat = dyn_cast<ConcatOp>(op); concat && !op->use_empty())
    op = interleavePieces(concat);
  if (!bypassViews(op))
    return;
  while (true) {
    auto map = dyn_cast<MapOp>(op);
    if (ProducerOp producer = map ? mergeIntoProducer(map) : nullptr)
      op = producer;
    else if (!inlineMaps(op))
      return;
  }
}

void fuseMaps(func::FuncOp model) { forEachOp(model.getBody(), fuse); }

} // namespace castnn
