// Decides whether a scalar region can run across the lanes of a vector.
#include "compiler/generate/ScalarRegion.h"

#include "compiler/emit/AffineIndex.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;

namespace castnn {

static bool varies(const Index &index) { return index.dependsOn(Lanes::variable); }

static bool isLaneType(Type type) { return type.isF32(); }

static bool hasVectorForm(Operation *op) {
  using namespace arith;
  if (isa<AndIOp, OrIOp, XOrIOp>(op))
    return op->getResult(0).getType().isInteger(1);
  if (auto compare = dyn_cast<CmpFOp>(op))
    return isLaneType(compare.getLhs().getType()) &&
           llvm::is_contained({CmpFPredicate::OEQ, CmpFPredicate::UNE, CmpFPredicate::OLT,
                               CmpFPredicate::OLE, CmpFPredicate::OGT, CmpFPredicate::OGE},
                              compare.getPredicate());
  return isa<AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MaximumFOp, MinimumFOp, SelectOp, math::FmaOp,
             math::AbsFOp, math::SqrtOp, math::FloorOp, math::CeilOp, math::RoundEvenOp,
             math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp>(op) &&
         isLaneType(op->getResult(0).getType());
}

/// A padded read needs all its lanes on one side of each edge.
static bool canLoadVector(graph::ReadOp read, ArrayRef<Index> at) {
  if (read.getPadding())
    for (auto [index, size] : llvm::zip_equal(at, graph::shapeOf(read.getTensor())))
      if (varies(index) && (index.min() < 0 || index.max() >= size))
        return false;
  return isLaneType(read.getType());
}

bool canVectorize(Region &region, ArrayRef<Index> indices) {
  if (!llvm::all_of(region.getArgumentTypes(), isLaneType) ||
      !llvm::all_of(graph::yieldedBy(region).getTypes(), isLaneType))
    return false;
  llvm::SmallDenseSet<Value> varying(region.args_begin(), region.args_end());
  WalkResult result = region.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto isVarying = [&](Value value) { return varying.contains(value); };
    bool dependsOnLane = llvm::any_of(op->getOperands(), isVarying);
    bool supported = hasVectorForm(op) || isa<graph::YieldOp>(op);
    if (auto coordinate = dyn_cast<graph::IndexOp>(op)) {
      // Only a gather can use a coordinate that varies, so no other op has a vector form for it.
      dependsOnLane = varies(indices[coordinate.getDim()]);
      supported = true;
    } else if (auto read = dyn_cast<graph::ReadOp>(op)) {
      Indices at = applyMap(read.getMap(), indices);
      dependsOnLane |= llvm::any_of(at, varies);
      supported = canLoadVector(read, at);
    } else if (auto gather = dyn_cast<graph::GatherOp>(op)) {
      supported = isLaneType(gather.getType());
    }
    if (!dependsOnLane)
      return WalkResult::advance();
    varying.insert(op->result_begin(), op->result_end());
    // A value that varies cannot leave a nested region, as `scf.yield` has no vector form.
    return supported ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted();
}

} // namespace castnn
