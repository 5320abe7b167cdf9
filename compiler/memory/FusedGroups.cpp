#include "compiler/memory/FusedGroups.h"

#include "compiler/rewrite/Graph.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

Operation *nextComputation(Operation *op) {
  do
    op = op->getNextNode();
  while (isa_and_present<ViewOp, ConstantOp>(op));
  return op;
}

/// A reduction in a group reads its input back from where that is stored.
static bool mustBeStored(Operation *layer, ArrayRef<Operation *> layers) {
  return layer == layers.back() || !allUses(layer->getResult(0), [&](OpOperand &use) {
           Operation *user = tensorOpOf(use.getOwner());
           return llvm::is_contained(layers, user) && !isa<ReduceOp>(user);
         });
}

DepthFirstOp fuseDepthFirst(ArrayRef<Operation *> layers, Attribute schedule) {
  SmallVector<Value> stored;
  SmallVector<Attribute> places;
  Location location = layers.front()->getLoc();
  for (Operation *layer : layers) {
    if (layer != layers.front())
      location = joinLocations(location, layer->getLoc());
    auto place = cast_if_present<ArrayAttr>(layer->removeAttr(placesAttrName));
    if (!mustBeStored(layer, layers))
      continue;
    stored.push_back(layer->getResult(0));
    if (place)
      places.push_back(place[0]);
  }

  OpBuilder ir(layers.back()->getContext());
  ir.setInsertionPointAfter(layers.back());
  auto group = DepthFirstOp::create(ir, location, ValueRange(stored).getTypes());
  group->setAttr(scheduleAttrName, schedule);
  if (!places.empty())
    group->setAttr(placesAttrName, ir.getArrayAttr(places));
  Block &body = group.getBody().emplaceBlock();
  auto isInside = [&](OpOperand &use) { return group->isAncestor(use.getOwner()); };

  // The views of the layers' results go inside, and a copy of each serves the later ops.
  SmallVector<Operation *> views;
  for (Operation &op : llvm::make_early_inc_range(
           llvm::make_range(layers.front()->getIterator(), group->getIterator()))) {
    bool isOwnView =
        isa<ViewOp>(op) && llvm::is_contained(layers, rootOf(op.getResult(0)).getDefiningOp());
    if (isOwnView)
      views.push_back(&op);
    if (isOwnView || llvm::is_contained(layers, &op))
      op.moveBefore(&body, body.end());
  }
  SmallVector<Operation *> copies;
  for (Operation *view : views) {
    copies.push_back(ir.clone(*view));
    view->replaceUsesWithIf(copies.back()->getResults(), std::not_fn(isInside));
  }
  for (Operation *view : llvm::reverse(llvm::to_vector(llvm::concat<Operation *>(views, copies))))
    if (view->use_empty())
      view->erase();
  for (auto [inner, outer] : llvm::zip_equal(stored, group.getResults()))
    inner.replaceUsesWithIf(outer, std::not_fn(isInside));
  ir.setInsertionPointToEnd(&body);
  YieldOp::create(ir, location, stored);
  return group;
}

SmallVector<Operation *> unfuse(DepthFirstOp group) {
  auto layers = llvm::to_vector_of<Operation *>(group.getLayers());
  Block &body = group.getBody().front();
  group->replaceAllUsesWith(yieldedBy(group.getBody()));
  body.getTerminator()->erase();
  group->getBlock()->getOperations().splice(group->getIterator(), body.getOperations());
  group.erase();
  return layers;
}

Operation *kernelOpOf(Operation *op) {
  DepthFirstOp group = groupOf(op);
  return group ? group : op;
}

Value outsideGroup(Value root) {
  Operation *layer = root.getDefiningOp();
  DepthFirstOp group = layer ? groupOf(layer) : nullptr;
  if (!group)
    return root;
  for (auto [inner, outer] : llvm::zip_equal(yieldedBy(group.getBody()), group.getResults()))
    if (inner == root)
      return outer;
  return nullptr;
}

} // namespace castnn
