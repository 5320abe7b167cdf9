#include "compiler/generate/VaryingValues.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/generate/Pointer.h"
#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace castnn {

ValueRange receiversOf(Operation *op) {
  if (isa<scf::ConditionOp>(op))
    return op->getParentOp()->getResults();
  Operation *owner = isa<scf::YieldOp>(op) ? op->getParentOp() : op;
  if (auto loop = dyn_cast<scf::WhileOp>(owner))
    return loop.getBeforeArguments();
  return isa<scf::ForOp, scf::YieldOp>(op) ? ValueRange(owner->getResults()) : ValueRange();
}

DenseSet<Value> varyingValues(Region &region, ArrayRef<Index> indices,
                              ValueRange varyingArguments) {
  DenseSet<Value> varying(varyingArguments.begin(), varyingArguments.end());
  auto varies = [&](Value value) { return varying.contains(value); };
  auto pass = [&](ValueRange from, ValueRange to) {
    for (auto [source, target] : llvm::zip_equal(from.take_back(to.size()), to))
      if (varies(source))
        varying.insert(target);
  };
  bool hasLoops = false;
  auto visit = [&](Operation *op) {
    pass(op->getOperands(), receiversOf(op));
    bool allVary = llvm::any_of(op->getOperands(), varies);
    if (auto coordinate = dyn_cast<graph::IndexOp>(op)) {
      allVary = variesByLane(indices[coordinate.getDim()]);
    } else if (auto read = dyn_cast<graph::ReadOp>(op)) {
      allVary |= variesByLane(applyMap(read.getMap(), indices));
    } else if (auto counted = dyn_cast<scf::ForOp>(op)) {
      pass(op->getResults(), counted.getRegionIterArgs());
      allVary = false;
    } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
      pass(op->getResults(), loop.getAfterArguments());
      allVary = varies(loop.getConditionOp().getCondition());
    }
    if (allVary)
      varying.insert(op->result_begin(), op->result_end());
    hasLoops |= isa<scf::ForOp, scf::WhileOp>(op);
  };
  for (bool again = true; again;) {
    size_t known = varying.size();
    region.walk<WalkOrder::PreOrder>(visit);
    again = hasLoops && varying.size() > known;
  }
  return varying;
}

} // namespace castnn
