// Use lists, dead code and views, for all the passes.
#include "compiler/rewrite/Graph.h"

#include "compiler/evaluate/Evaluator.h"
#include "compiler/rewrite/Regions.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

void forEachOp(Region &graph, function_ref<void(Operation *)> visit) {
  for (Operation &op : llvm::make_early_inc_range(graph.front())) {
    if (isa<IfOp, LoopOp>(op))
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

Index rootOffset(Value tensor, ArrayRef<Index> indices) {
  RootElement element = throughViews(tensor, indices);
  return linearize(element.indices, shapeOf(element.root));
}

Index rootOffset(Value tensor) { return rootOffset(tensor, domainIndices(shapeOf(tensor))); }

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

bool bypassViews(Operation *op) {
  if (auto view = dyn_cast<ViewOp>(op)) {
    if (view->use_empty()) {
      eraseOp(op);
      return false;
    }
    OpBuilder ir(op);
    ArrayRef<int64_t> shape = shapeOf(view);
    replaceOp(op,
              GraphBuilder(ir, op->getLoc())
                  .view(view.getSource(), shape, applyMap(view.getMap(), domainIndices(shape))));
    return false;
  }
  SmallVector<Value> bypassed;
  for (Region &region : op->getRegions()) {
    if (!isScalarRegion(region))
      continue;
    Indices indices = domainIndices(domainOf(region));
    region.walk([&](ReadOp read) {
      if (!read.getTensor().getDefiningOp<ViewOp>())
        return;
      Indices at = applyMap(read.getMap(), indices);
      RootElement element = read.getPadding() ? throughViewsPadded(read.getTensor(), at)
                                              : throughViews(read.getTensor(), at);
      bypassed.push_back(read.getTensor());
      read.getTensorMutable().set(element.root);
      read.setMap(toMap(op->getContext(), indices.size(), element.indices));
    });
  }
  eraseDead(bypassed);
  return true;
}

Location joinLocations(Location first, Location second) {
  return FusedLoc::get(first.getContext(), {first, second});
}

Value withoutBroadcast(GraphBuilder &graph, Value tensor) {
  Index offset = rootOffset(tensor);
  Shape shape(shapeOf(tensor));
  for (auto [dim, size] : llvm::enumerate(shape))
    if (!offset.dependsOn(dim))
      size = std::min<int64_t>(size, 1);
  return ArrayRef(shape) == shapeOf(tensor) ? tensor
                                            : graph.view(tensor, shape, domainIndices(shape));
}

Value foldToConstant(Value tensor) {
  llvm::Expected<HostTensor> elements = Evaluator().evaluate(tensor);
  if (!elements) {
    llvm::consumeError(elements.takeError());
    return {};
  }
  OpBuilder ir(tensor.getDefiningOp());
  Value constant = createConstant(ir, tensor.getLoc(), *elements);
  tensor.replaceAllUsesWith(constant);
  eraseDead(tensor);
  return constant;
}

} // namespace castnn
