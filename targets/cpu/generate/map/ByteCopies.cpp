#include "targets/cpu/generate/map/ByteCopies.h"

#include "compiler/generate/VaryingValues.h"
#include "targets/cpu/generate/BuiltOps.h"
#include "targets/cpu/generate/Transposes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace castnn::cpu {

bool onlyMovesBytes(Region &body, ArrayRef<Index> indices) {
  Value moved = graph::yieldedBy(body)[0];
  if (!moved.getType().isInteger(8) ||
      !isa_and_nonnull<graph::ReadOp, graph::GatherOp>(moved.getDefiningOp()))
    return false;
  DenseSet<Value> varying = varyingValues(body, indices, {});
  return varying.contains(moved) && llvm::all_of(varying, [&](Value value) {
           return value == moved || value.getDefiningOp<graph::IndexOp>();
         });
}

static void regroup(Operation *op) {
  OpBuilder ir(op);
  if (auto store = dyn_cast<vector::StoreOp>(op)) {
    kernel::StoreGroupsOp::create(ir, op->getLoc(), op->getOperand(0), store.getBase(),
                                  store.getIndices()[0]);
    return op->erase();
  }
  auto bytes = op->getNumResults() == 1 ? dyn_cast<VectorType>(op->getResultTypes()[0]) : nullptr;
  if (!bytes)
    return;
  auto groups =
      VectorType::get({bytes.getNumElements() / bytesPerLane, bytesPerLane}, ir.getI8Type());
  if (auto load = dyn_cast<vector::LoadOp>(op)) {
    op->replaceAllUsesWith(kernel::LoadGroupsOp::create(ir, op->getLoc(), groups, load.getBase(),
                                                        load.getIndices()[0]));
    return op->erase();
  }
  if (isa<vector::BroadcastOp>(op)) {
    castnn::Builder b(ir, op->getLoc());
    Val group = convert(b.wrap(op->getOperand(0)).asUnsigned(), ir.getI32Type()) * 0x01010101;
    op->getResult(0).replaceAllUsesWith(asByteGroups(broadcast(group, groups.getDimSize(0))).get());
    return op->erase();
  }
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    constant.setValueAttr(cast<DenseElementsAttr>(constant.getValue()).reshape(groups));
  assert((isa<arith::ConstantOp, scf::IfOp>(op)) && "the bytes are only moved");
  op->getResult(0).setType(groups);
}

void moveBytesInGroups(KernelBuilder &k, function_ref<void()> emitMoves) {
  for (Operation *op : opsBuiltBy(k, emitMoves))
    op->walk(regroup);
}

} // namespace castnn::cpu
