// Decides whether a scalar region can run across the lanes of a CPU's vector.
#include "compiler/generate/ScalarRegion.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/generate/LaneAccess.h"
#include "compiler/generate/VaryingValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {

/// Where lanes part ways, all of them take every way, which suits only code that stores nothing.
static bool stores(Operation *op) {
  return op->walk([](memref::StoreOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

bool canVectorize(Region &region, ArrayRef<Index> indices) {
  // A routine's arguments are its results.
  DenseSet<Value> varying = varyingValues(
      region, indices,
      isa<graph::RoutineOp>(region.getParentOp()) ? ValueRange() : region.getArguments());
  auto varies = [&](Value value) { return varying.contains(value); };
  auto hasVectorForm = [&](Operation *op) {
    return llvm::TypeSwitch<Operation *, bool>(op)
        .Case([&](graph::ReadOp read) {
          return staysOnOneSide(read, applyMap(read.getMap(), indices));
        })
        .Case([&](scf::ForOp loop) {
          return llvm::none_of(op->getOperands().take_front(loop.getNumControlOperands()), varies);
        })
        .Case([&](scf::IfOp branch) { return !varies(branch.getCondition()) || !stores(op); })
        .Case([&](scf::WhileOp loop) {
          scf::ConditionOp test = loop.getConditionOp();
          return !varies(test.getCondition()) ||
                 (!stores(op) && llvm::equal(test.getArgs(), loop.getBeforeArguments()));
        })
        .Case<graph::GatherOp, graph::GuardOp, graph::YieldOp, memref::LoadOp, memref::StoreOp,
              scf::YieldOp, scf::ConditionOp>([](auto) { return true; })
        .Default([&](Operation *) {
          return llvm::none_of(op->getOperands(), varies) ||
                 (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
                  op->getNumResults() == 1);
        });
  };
  auto visit = [&](Operation *op) {
    return hasVectorForm(op) ? WalkResult::advance() : WalkResult::interrupt();
  };
  return !region.walk(visit).wasInterrupted();
}

} // namespace castnn
