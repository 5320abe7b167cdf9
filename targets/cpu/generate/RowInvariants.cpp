#include "targets/cpu/generate/RowInvariants.h"

#include "targets/cpu/generate/BuiltOps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace castnn::cpu {

/// A map reads what it overwrites only at the same index, so a load from another argument than its
/// `output` that stays in one place always gives the same value.
static bool isInvariant(Operation &root, scf::ForOp loop, Value output) {
  auto isFixed = [&](Value value) {
    return loop.isDefinedOutsideOfLoop(value) ||
           root.isAncestor(value.getParentRegion()->getParentOp());
  };
  WalkResult result = root.walk([&](Operation *op) {
    auto load = dyn_cast<memref::LoadOp>(op);
    bool mayMove = load ? isa<BlockArgument>(load.getMemRef()) && load.getMemRef() != output
                        : isa<kernel::FaultOp, scf::IfOp>(op) || isMemoryEffectFree(op);
    return mayMove && llvm::all_of(op->getOperands(), isFixed) &&
                   llvm::none_of(op->getResultTypes(), llvm::IsaPred<VectorType>)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  return !result.wasInterrupted();
}

void hoistRowInvariants(KernelBuilder &k, Value result, function_ref<void()> emitLoops) {
  SmallVector<Operation *> ops = opsBuiltBy(k, emitLoops);
  Value output = k.at(result, Indices(graph::shapeOf(result).size())).origin().get();
  for (Operation *built : ops)
    if (auto loop = dyn_cast<scf::ForOp>(built))
      for (Operation &inner : llvm::make_early_inc_range(loop.getBody()->without_terminator()))
        if (isInvariant(inner, loop, output))
          inner.moveBefore(loop);
}

} // namespace castnn::cpu
