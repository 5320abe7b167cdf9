#include "targets/opencl/generate/VectorForms.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/generate/LaneAccess.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn::opencl {

static bool isByte(Type type) { return type.isInteger(8); }

static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

static bool isLaneType(Type type) {
  return type.isF32() || type.isInteger(32) || isByte(type) || isHalf(type);
}

/// The instructions for `maxnumf` and `minnumf` need a bound that is no NaN.
static bool isNumber(Value bound) {
  APFloat constant(0.0F);
  return bound.getDefiningOp<arith::SIToFPOp>() ||
         (matchPattern(bound, m_ConstantFloat(&constant)) && !constant.isNaN());
}

/// 8-bit integers can only be moved and converted.
static bool hasIntegerForm(Operation *op) {
  using namespace arith;
  if (op->getNumOperands() == 0 || op->getNumResults() != 1)
    return false;
  Type from = op->getOperand(0).getType();
  Type to = op->getResult(0).getType();
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<AddIOp, SubIOp, MulIOp, MaxSIOp, MinSIOp>([&](auto) { return to.isInteger(32); })
      .Case<ExtSIOp, ExtUIOp>([&](auto) { return isByte(from) && to.isInteger(32); })
      .Case([&](TruncIOp) { return from.isInteger(32) && isByte(to); })
      .Case([&](SIToFPOp) { return (isByte(from) || from.isInteger(32)) && to.isF32(); })
      .Case([&](UIToFPOp) { return isByte(from) && to.isF32(); })
      .Case([&](FPToSIOp) { return from.isF32() && to.isInteger(32); })
      .Case<MaxNumFOp, MinNumFOp>(
          [&](auto limit) { return to.isF32() && isNumber(limit.getRhs()); })
      .Default(false);
}

static bool hasFloatForm(Operation *op) {
  using namespace arith;
  if (isa<AndIOp, OrIOp, XOrIOp>(op))
    return op->getResult(0).getType().isInteger(1);
  if (auto widening = dyn_cast<ExtFOp>(op))
    return widening.getType().isF32();
  if (auto rounding = dyn_cast<TruncFOp>(op))
    return rounding.getIn().getType().isF32();
  if (auto compare = dyn_cast<CmpFOp>(op))
    return compare.getLhs().getType().isF32() &&
           llvm::is_contained({CmpFPredicate::OEQ, CmpFPredicate::UNE, CmpFPredicate::OLT,
                               CmpFPredicate::OLE, CmpFPredicate::OGT, CmpFPredicate::OGE},
                              compare.getPredicate());
  return isa<AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MaximumFOp, MinimumFOp, SelectOp, math::FmaOp,
             math::AbsFOp, math::SqrtOp, math::FloorOp, math::CeilOp, math::RoundEvenOp,
             math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp>(op) &&
         op->getResult(0).getType().isF32();
}

bool hasVectorForms(Region &region, ArrayRef<Index> indices) {
  // A routine's arguments are its results.
  ValueRange arguments =
      isa<graph::RoutineOp>(region.getParentOp()) ? ValueRange() : region.getArguments();
  if (!llvm::all_of(arguments.getTypes(), isLaneType) ||
      !llvm::all_of(graph::yieldedBy(region).getTypes(), isLaneType))
    return false;
  llvm::SmallDenseSet<Value> varying(arguments.begin(), arguments.end());
  WalkResult result = region.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto isVarying = [&](Value value) { return varying.contains(value); };
    bool dependsOnLane = llvm::any_of(op->getOperands(), isVarying);
    bool supported = hasFloatForm(op) || hasIntegerForm(op) || isa<graph::YieldOp>(op);
    if (auto coordinate = dyn_cast<graph::IndexOp>(op)) {
      // No op but a gather or a store has a vector form for a coordinate that varies.
      dependsOnLane = variesByLane(indices[coordinate.getDim()]);
      supported = true;
    } else if (auto read = dyn_cast<graph::ReadOp>(op)) {
      Indices at = applyMap(read.getMap(), indices);
      dependsOnLane |= variesByLane(at);
      supported = isLaneType(read.getType()) && staysOnOneSide(read, at);
    } else if (auto gather = dyn_cast<graph::GatherOp>(op)) {
      supported = isLaneType(gather.getType());
    } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
      supported = store.getValue().getType().isF32() || isHalf(store.getValue().getType());
    }
    if (!dependsOnLane)
      return WalkResult::advance();
    varying.insert(op->result_begin(), op->result_end());
    // A value that varies cannot leave a nested region, as `scf.yield` has no vector form.
    return supported ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted();
}

} // namespace castnn::opencl
