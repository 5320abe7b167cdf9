#include "compiler/generate/SumStarts.h"

#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace castnn {

/// The operand that `sum` adds its products to, if nothing else sees a partial result.
static OpOperand *previousSum(Value sum) {
  Operation *op = sum.getDefiningOp();
  if (!op || !sum.hasOneUse())
    return nullptr;
  if (isa<vector::FMAOp, kernel::LaneFmaOp>(op))
    return &op->getOpOperands().back();
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop)
    return nullptr;
  unsigned number = cast<OpResult>(sum).getResultNumber();
  Value inner = loop.getYieldedValues()[number];
  while (OpOperand *earlier = previousSum(inner))
    inner = earlier->get();
  bool onlyAdds = inner == loop.getRegionIterArg(number) && inner.hasOneUse();
  return onlyAdds ? &loop.getInitsMutable()[number] : nullptr;
}

static bool isLoadFrom(ArrayRef<Value> weights, Value value) {
  Operation *load = value.getDefiningOp();
  return isa_and_present<vector::LoadOp, kernel::LoadFirstOp>(load) &&
         llvm::is_contained(weights, load->getOperand(0));
}

/// Moves the ops that give the operands of `op` ahead of `start`, if they are index arithmetic.
static bool moveOperandsAhead(Operation *op, Operation *start) {
  return llvm::all_of(op->getOperands(), [&](Value operand) {
    Operation *source = operand.getDefiningOp();
    if (!source || source->getBlock() != start->getBlock() || source->isBeforeInBlock(start))
      return true;
    if (!operand.getType().isIndex() || source->getNumRegions() > 0 || !isPure(source) ||
        !moveOperandsAhead(source, start))
      return false;
    source->moveBefore(start);
    return true;
  });
}

void startSumsFromBias(Operation *kernel, ArrayRef<Value> weights) {
  SmallVector<arith::AddFOp> additions;
  kernel->walk([&](arith::AddFOp addition) {
    if (isLoadFrom(weights, addition.getRhs()))
      additions.push_back(addition);
  });
  for (arith::AddFOp addition : additions) {
    OpOperand *first = nullptr;
    for (Value sum = addition.getLhs(); OpOperand *earlier = previousSum(sum); sum = first->get())
      first = earlier;
    Operation *bias = addition.getRhs().getDefiningOp();
    if (!first || !matchPattern(first->get(), m_PosZeroFloat()) ||
        first->getOwner()->getBlock() != bias->getBlock() ||
        !moveOperandsAhead(bias, first->getOwner()))
      continue;
    if (!bias->isBeforeInBlock(first->getOwner()))
      bias->moveBefore(first->getOwner());
    first->set(addition.getRhs());
    addition.replaceAllUsesWith(addition.getLhs());
    addition.erase();
  }
}

} // namespace castnn
