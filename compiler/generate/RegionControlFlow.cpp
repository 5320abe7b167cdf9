// The loops and branches of a region.
#include "compiler/generate/RegionEmitter.h"

#include "compiler/generate/LaneOps.h"
#include "compiler/generate/VaryingValues.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace castnn {

Type RegionEmitter::carriedType(Value original) {
  if (!varying.contains(original))
    return original.getType();
  return VectorType::get(lanes.width,
                         ranges.fitsInt32(original) ? k.ir().getI32Type() : original.getType());
}

void RegionEmitter::defineCarried(ValueRange originals, ValueRange carried) {
  for (auto [original, value] : llvm::zip_equal(originals, carried))
    define(original, convert(k.wrap(value), original.getType()));
}

void RegionEmitter::copy(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op);
      loop && varying.contains(loop.getConditionOp().getCondition()))
    return emitVaryingLoop(op);
  Vals operands = llvm::map_to_vector<4>(op->getOperands(), [&](Value v) { return lookup(v); });
  if (isa<scf::IfOp>(op) && operands[0].lanes())
    return emitVaryingBranch(op);
  if (!isa<scf::SCFDialect>(op->getDialect()) &&
      llvm::any_of(operands, [](Val operand) { return operand.lanes() != 0; }))
    return define(op->getResult(0), emitElementwise(op, operands));

  SmallVector<Value> receivers = llvm::to_vector_of<Value>(receiversOf(op));
  for (auto [operand, receiver] : llvm::zip(llvm::reverse(operands), llvm::reverse(receivers)))
    if (auto type = dyn_cast<VectorType>(carriedType(receiver)))
      operand = broadcast(convert(operand, type.getElementType()), lanes.width);
  Operation *twin = k.ir().cloneWithoutRegions(*op, mapping);
  twin->setOperands(valuesOf(operands));
  twin->setLoc(k.location());
  if (op->getNumRegions() == 0)
    return;
  for (auto [result, own] : llvm::zip_equal(op->getResults(), twin->getResults()))
    own.setType(carriedType(result));
  defineCarried(op->getResults(), twin->getResults());
  OpBuilder::InsertionGuard guard(k.ir());
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), twin->getRegions())) {
    if (from.empty())
      continue;
    Block *block = k.ir().createBlock(&to);
    for (Value argument : from.getArguments())
      block->addArgument(carriedType(argument), k.location());
    defineCarried(from.getArguments(), block->getArguments());
    for (Operation &inner : from.front())
      emit(&inner);
  }
}

Vals RegionEmitter::emitMasked(Block &block, Val condition) {
  llvm::SaveAndRestore outer(mask, condition);
  for (Operation &op : block.without_terminator())
    emit(&op);
  return llvm::map_to_vector<4>(block.getTerminator()->getOperands(),
                                [&](Value value) { return broadcast(lookup(value), lanes.width); });
}

void RegionEmitter::emitVaryingBranch(Operation *op) {
  auto branch = cast<scf::IfOp>(op);
  Val condition = lookup(branch.getCondition());
  Val active = ActiveLanes{lanes, mask}.orNull(k);
  auto emitSide = [&](Block *side, Val taken) {
    taken = active ? taken & active : taken;
    auto run = [&] { return emitMasked(*side, taken); };
    auto skip = [&] {
      return llvm::map_to_vector<4>(op->getResultTypes(), [&](Type type) {
        return k.integer(0, VectorType::get(lanes.width, type));
      });
    };
    // What does not vary, such as a load, may be safe only if some lane asks for it.
    return side->without_terminator().empty() ? run() : k.branch(anyLane(taken), run, skip);
  };
  Vals ifTrue = emitSide(branch.thenBlock(), condition);
  Vals ifFalse = branch.elseBlock() ? emitSide(branch.elseBlock(), ~condition) : Vals();
  for (auto [result, first, second] : llvm::zip_equal(op->getResults(), ifTrue, ifFalse))
    define(result, select(condition, first, second));
}

/// Goes on until every lane has finished. One that has keeps its values, and so stays finished.
void RegionEmitter::emitVaryingLoop(Operation *op) {
  auto loop = cast<scf::WhileOp>(op);
  Val active = ActiveLanes{lanes, mask}.orNull(k);
  auto unfinished = [&](const Vals &state) {
    mapping.map(loop.getBeforeArguments(), valuesOf(state));
    Val proceeds = emitMasked(*loop.getBeforeBody(), mask)[0];
    return active ? proceeds & active : proceeds;
  };
  auto step = [&](const Vals &state) {
    Val running = unfinished(state);
    mapping.map(loop.getAfterArguments(), valuesOf(state));
    Vals next = emitMasked(*loop.getAfterBody(), running);
    for (auto [value, before] : llvm::zip_equal(next, state))
      value = select(running, value, before);
    return next;
  };
  Vals initial = llvm::map_to_vector<4>(
      loop.getInits(), [&](Value value) { return broadcast(lookup(value), lanes.width); });
  Vals last =
      k.whileLoop(initial, [&](const Vals &state) { return anyLane(unfinished(state)); }, step);
  mapping.map(op->getResults(), valuesOf(last));
}

} // namespace castnn
