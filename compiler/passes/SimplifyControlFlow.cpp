// Leaves in a loop only what changes from trip to trip, and removes what is decided already.
#include "compiler/constants/HostTensor.h"
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "dialects/graph/Bindings.h"

#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static std::optional<bool> knownFlag(Value flag) {
  auto constant = rootOf(flag).getDefiningOp<ConstantOp>();
  if (!constant)
    return std::nullopt;
  return constantData(constant).integerAt(rootOffset(flag).constant()) != 0;
}

static void replaceWithBody(Operation *op, Block &body, ValueRange arguments) {
  for (auto [argument, value] : llvm::zip_equal(body.getArguments(), arguments))
    argument.replaceAllUsesWith(value);
  op->getBlock()->getOperations().splice(op->getIterator(), body.getOperations(), body.begin(),
                                         std::prev(body.end()));
  replaceOp(op, SmallVector<Value>(body.back().getOperands()));
}

/// Removes results, and what is yielded and carried for them. None may be needed for another.
static void removeResults(Operation *op, const llvm::BitVector &removed) {
  if (removed.none())
    return;
  SmallVector<Value> kept;
  for (OpResult result : op->getResults())
    if (!removed[result.getResultNumber()])
      kept.push_back(result);
  for (Region &region : op->getRegions()) {
    SmallVector<Value> yielded(yieldedBy(region));
    region.front().back().eraseOperands(removed);
    eraseDead(yielded);
  }
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), ValueRange(kept).getTypes(),
                       op->getAttrDictionary().getValue());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *smaller = OpBuilder(op).create(state);
  if (auto loop = dyn_cast<LoopOp>(smaller)) {
    loop->eraseOperands(removed);
    loop.getBody().front().eraseArguments(removed);
  }
  for (auto [old, result] : llvm::zip_equal(kept, smaller->getResults()))
    old.replaceAllUsesWith(result);
  eraseOp(op);
}

static void simplifyBranch(IfOp op) {
  if (std::optional<bool> taken = knownFlag(op.getCondition()))
    return replaceWithBody(op, (*taken ? op.getThenRegion() : op.getElseRegion()).front(), {});
  llvm::BitVector unused;
  for (Value result : op.getResults())
    unused.push_back(result.use_empty());
  removeResults(op, unused);
}

static bool isInvariant(Operation *op, LoopOp loop, const Bindings &ofEachTrip) {
  return !ofEachTrip.areNamedBy(op) && llvm::none_of(tensorsUsedBy(op), [&](Value tensor) {
    return loop.getBody().isAncestor(tensor.getParentRegion());
  });
}

/// A loop that may make no trip must not fail, or run for long, because of what it would have done.
static bool maySpeculate(Operation *op) { return !containsOp<GuardOp, LoopOp>(op); }

/// The carried values on which no used result, no size and not the condition depends.
static llvm::BitVector deadCarriedValues(LoopOp loop) {
  llvm::BitVector dead(loop.getNumResults(), true);
  llvm::DenseSet<Operation *> visited;
  SmallVector<Value> needed;
  for (auto [number, result] : llvm::enumerate(loop.getResults()))
    if (!result.use_empty() || (number == 0 && loop.getConditional()))
      needed.push_back(loop.getBody().getArgument(number));
  for (auto bind : loop.getBody().getOps<BindOp>())
    needed.push_back(bind.getValue());
  while (!needed.empty()) {
    Value value = needed.pop_back_val();
    if (value.getParentRegion() != &loop.getBody())
      continue;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      if (dead[argument.getArgNumber()])
        needed.push_back(yieldedBy(loop.getBody())[argument.getArgNumber()]);
      dead.reset(argument.getArgNumber());
    } else if (visited.insert(value.getDefiningOp()).second) {
      llvm::append_range(needed, tensorsUsedBy(value.getDefiningOp()));
    }
  }
  return dead;
}

static void simplifyLoop(LoopOp loop) {
  Block &body = loop.getBody().front();
  for (auto [init, argument, next, result] : llvm::zip_equal(
           loop.getInits(), body.getArguments(), yieldedBy(loop.getBody()), loop.getResults())) {
    if (next == argument || next == init) {
      argument.replaceAllUsesWith(init);
      result.replaceAllUsesWith(init);
    }
  }
  std::optional<bool> starts = loop.getConditional() ? knownFlag(loop.getInits()[0]) : true;
  if (loop.getTrips() == 0 || starts == false)
    return replaceOp(loop, SmallVector<Value>(loop.getInits()));
  bool surelyStarts = starts && limitsOf(loop).size(0).min() > 0;
  if (surelyStarts && loop.getTrips() == 1)
    return replaceWithBody(loop, body, loop.getInits());
  if (starts && loop.getConditional() && knownFlag(yieldedBy(loop.getBody())[0]) == true)
    loop.setConditional(false);

  const Bindings ofEachTrip(loop);
  for (Operation &op : llvm::make_early_inc_range(body.without_terminator()))
    if (isInvariant(&op, loop, ofEachTrip) && (surelyStarts || maySpeculate(&op)))
      op.moveBefore(loop);
  // Ops that nothing uses would keep the dead values' arguments in use.
  eraseDeadOps(body);
  removeResults(loop, deadCarriedValues(loop));
}

void simplifyControlFlow(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    if (auto branch = dyn_cast<IfOp>(op))
      simplifyBranch(branch);
    else if (auto loop = dyn_cast<LoopOp>(op))
      simplifyLoop(loop);
  });
}

} // namespace castnn
