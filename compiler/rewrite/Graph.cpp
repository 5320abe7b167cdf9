// Use lists, dead code and views, for all the passes.
#include "compiler/rewrite/Graph.h"

#include "compiler/expand/Expand.h"
#include "compiler/rewrite/Regions.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

void forEachOp(Region &graph, function_ref<void(Operation *)> visit) {
  for (Operation &op : llvm::make_early_inc_range(graph.front())) {
    if (isa<IfOp, LoopOp, DepthFirstOp>(op))
      for (Region &region : op.getRegions())
        forEachOp(region, visit);
    visit(&op);
  }
}

Operation *tensorOpOf(Operation *op) {
  Region *region = enclosingScalarRegion(op);
  return region ? region->getParentOp() : op;
}

bool allUses(Value tensor, function_ref<bool(OpOperand &)> holds) {
  return llvm::all_of(tensor.getUses(), [&](OpOperand &use) {
    auto view = dyn_cast<ViewOp>(use.getOwner());
    return view ? allUses(view, holds) : holds(use);
  });
}

bool isUsedOnlyBy(Value tensor, Operation *user) {
  return allUses(tensor, [&](OpOperand &use) { return tensorOpOf(use.getOwner()) == user; });
}

bool isConstantTensor(Value tensor) {
  return rootOf(tensor).getDefiningOp<ConstantOp>() != nullptr;
}

void eraseDead(ArrayRef<Value> tensors) {
  llvm::SetVector<Operation *> candidates;
  auto consider = [&](ArrayRef<Value> values) {
    for (Value value : values)
      if (Operation *op = value.getDefiningOp())
        candidates.insert(op);
  };
  consider(tensors);
  while (!candidates.empty()) {
    Operation *op = candidates.pop_back_val();
    if (!op->use_empty())
      continue;
    consider(tensorsUsedBy(op));
    op->erase();
  }
}

void eraseOp(Operation *op) {
  SmallVector<Value> used = tensorsUsedBy(op);
  op->erase();
  eraseDead(used);
}

void replaceOp(Operation *op, ValueRange values) {
  op->replaceAllUsesWith(values);
  eraseOp(op);
}

void replaceOperand(OpOperand &operand, Value value) {
  Value old = operand.get();
  operand.set(value);
  eraseDead(old);
}

/// The element of the one piece of `concat` within which `at` stays, if there is such a piece.
static std::optional<RootElement> inOnePiece(ConcatOp concat, Indices at) {
  Index &along = at[concat.getAxis()];
  int64_t least = along.min();
  int64_t begin = 0;
  for (Value piece : concat.getInputs()) {
    int64_t end = begin + shapeOf(piece)[concat.getAxis()];
    if (least < end) {
      along += -begin;
      return isInside(along, end - begin) ? std::optional(throughViews(piece, at)) : std::nullopt;
    }
    begin = end;
  }
  return std::nullopt;
}

/// Also goes through concatenations while the indices stay within one piece.
static RootElement throughViewsAndPieces(Value tensor, ArrayRef<Index> indices) {
  // A sequence that grows by one concatenation a step would have each read go down all of them.
  constexpr int mostConcatenations = 64;
  RootElement element = throughViews(tensor, indices);
  for (int step = 0; step < mostConcatenations && elementCount(tensor) > 0; ++step) {
    auto concat = element.root.getDefiningOp<ConcatOp>();
    std::optional<RootElement> inner = concat ? inOnePiece(concat, element.indices) : std::nullopt;
    if (!inner)
      break;
    element = *inner;
  }
  return element;
}

bool bypassViews(Operation *op) {
  if (auto view = dyn_cast<ViewOp>(op)) {
    if (view->use_empty()) {
      eraseOp(op);
      return false;
    }
    OpBuilder ir(op);
    ArrayRef<int64_t> shape = shapeOf(view);
    auto [root, at] = throughViewsAndPieces(view, domainIndices(shape));
    at = untangle(at, shape);
    if (isTangled(at)) {
      root = view.getSource();
      at = applyMap(view.getMap(), domainIndices(shape));
    }
    replaceOp(op, GraphBuilder(ir, op->getLoc()).view(root, shape, at));
    return false;
  }
  SmallVector<Value> bypassed;
  for (Region &region : op->getRegions()) {
    if (!isScalarRegion(region))
      continue;
    SmallVector<int64_t> domain = domainOf(region);
    Indices indices = domainIndices(domain);
    region.walk([&](ReadOp read) {
      if (!isa_and_nonnull<ViewOp, ConcatOp>(read.getTensor().getDefiningOp()) &&
          read.getMap().isProjectedPermutation(true))
        return;
      Indices at = applyMap(read.getMap(), indices);
      RootElement element = read.getPadding() ? throughViewsPadded(read.getTensor(), at)
                                              : throughViewsAndPieces(read.getTensor(), at);
      bypassed.push_back(read.getTensor());
      read.getTensorMutable().set(element.root);
      read.setMap(toMap(op->getContext(), domain.size(), untangle(element.indices, domain)));
    });
  }
  eraseDead(bypassed);
  return true;
}

Location joinLocations(Location first, Location second) {
  return FusedLoc::get(first.getContext(), {first, second});
}

SmallVector<Operation *> expandInPlace(ProducerOp op) {
  Operation *before = op->getPrevNode();
  OpBuilder ir(op);
  Value result = expandToPrimitives(ir, op);
  SmallVector<Operation *> primitives;
  for (Operation *made = op->getPrevNode(); made != before; made = made->getPrevNode())
    primitives.insert(primitives.begin(), made);
  replaceOp(op, result);
  return primitives;
}

} // namespace castnn
