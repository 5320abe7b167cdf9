#include "targets/print/Variables.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace castnn {

Variables::Variables(Operation *kernel) {
  kernel->walk([&](scf::ForOp loop) { shareAccumulators(loop); });
  kernel->walk([&](scf::WhileOp loop) {
    for (auto [result, argument] : llvm::zip_equal(loop.getResults(), loop.getAfterArguments()))
      holders[result] = argument;
  });
  kernel->walk([&](Block *block) { chooseInlineOps(*block); });
}

/// Whether one user in its own block is all that `value` has, so that the user may overwrite it.
static bool diesAtItsUse(Value value) {
  return value.hasOneUse() && value.user_begin()->getBlock() == value.getParentBlock();
}

/// The value that `value` replaces, if its user is the only one.
static Value successorOf(Value value) {
  if (!diesAtItsUse(value))
    return {};
  OpOperand &use = *value.use_begin();
  Operation *user = use.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(user))
    return loop.getTiedLoopResult(&use);
  if (user->getNumResults() != 1 || user->getNumRegions() != 0 ||
      user->getResult(0).getType() != value.getType())
    return {};
  return user->getResult(0);
}

void Variables::shareAccumulators(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  for (auto [initial, carried, yielded, result] :
       llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getYieldedValues(),
                       loop.getResults())) {
    holders[result] = carried;
    // The variable of an enclosing or an earlier loop, or of a branch, simply goes on.
    Operation *source = initial.getDefiningOp();
    auto argument = dyn_cast<BlockArgument>(initial);
    bool isVariable =
        source ? isa<scf::ForOp, scf::IfOp>(source)
               : isa<scf::ForOp>(argument.getOwner()->getParentOp()) && argument.getArgNumber() > 0;
    if (isVariable && diesAtItsUse(initial))
      holders[carried] = initial;

    SmallVector<Value> chain = {carried};
    while (chain.back() && chain.back() != yielded)
      chain.push_back(successorOf(chain.back()));
    if (!chain.back())
      continue;
    for (auto [previous, next] : llvm::zip(chain, llvm::drop_begin(chain))) {
      auto inner = next.getDefiningOp<scf::ForOp>();
      Value start = inner ? inner.getRegionIterArg(cast<OpResult>(next).getResultNumber()) : next;
      holders[start] = previous;
    }
  }
}

/// Constants, and an index plus a constant, are clearer written out at each use.
static bool isTrivial(Operation *op) {
  if (isa<arith::ConstantOp>(op))
    return true;
  return isa<arith::AddIOp>(op) && op->getResult(0).getType().isIndex() &&
         matchPattern(op->getOperand(1), m_Constant()) && !isa<NameLoc>(op->getLoc()) &&
         llvm::none_of(op->getUsers(), [](Operation *user) { return isa<scf::YieldOp>(user); });
}

void Variables::chooseInlineOps(Block &block) {
  constexpr int maxDepth = 6;
  struct Position {
    Operation *statement;
    int depth;
  };
  DenseMap<Operation *, Position> positions;
  Operation *nextStatement = nullptr;
  auto positionWithinUser = [&](Operation *op) -> std::optional<Position> {
    if (op->getNumResults() != 1 || op->getNumRegions() != 0 || isa<memref::AllocaOp>(op) ||
        isa<NameLoc>(op->getLoc()) || !diesAtItsUse(op->getResult(0)))
      return std::nullopt;
    Operation *user = *op->user_begin();
    if (isa<scf::ForOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(user) || isTrivial(user))
      return std::nullopt;
    Position position = positions.lookup(user);
    bool mayMove = op->getResult(0).getType().isIndex() && isPure(op);
    if (position.depth == maxDepth || (!mayMove && position.statement != nextStatement))
      return std::nullopt;
    return Position{position.statement, position.depth + 1};
  };
  for (Operation &op : llvm::reverse(block)) {
    bool overwrites = op.getNumResults() == 1 && isShared(op.getResult(0));
    if (!overwrites && isTrivial(&op)) {
      inlineOps.insert(&op);
    } else if (std::optional<Position> position =
                   overwrites ? std::nullopt : positionWithinUser(&op)) {
      inlineOps.insert(&op);
      positions[&op] = *position;
    } else {
      positions[&op] = {&op, 0};
      nextStatement = &op;
    }
  }
}

Value Variables::holderOf(Value value) const {
  while (Value holder = holders.lookup(value))
    value = holder;
  return value;
}

bool Variables::areSame(Value first, Value second) const {
  return holderOf(first) == holderOf(second);
}

/// An inline operation reads its operands wherever its own result is read.
bool Variables::isReadAfter(Value value, Operation *last) const {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return isInline(user) ? isReadAfter(user->getResult(0), last)
                          : last->isBeforeInBlock(last->getBlock()->findAncestorOpInBlock(*user));
  });
}

SmallVector<Value> Variables::outliving(llvm::iterator_range<Block::iterator> ops) const {
  Operation *last = &*std::prev(ops.end());
  llvm::SmallSetVector<Value, 8> found;
  for (Operation &op : ops)
    for (Value result : op.getResults())
      // A variable gets its name when it is declared.
      if (!isInline(&op) && !names.contains(holderOf(result)) && isReadAfter(result, last))
        found.insert(holderOf(result));
  return llvm::to_vector(found);
}

std::string Variables::freshName(StringRef stem) {
  unsigned count = stemCounts[stem]++;
  if (stem.size() == 1 && stem != "k" && stem != "x" && stem != "y")
    return (stem + Twine(count)).str();
  return count == 0 ? stem.str() : (stem + "_" + Twine(count)).str();
}

const std::string &Variables::nameOf(Value value) {
  value = holderOf(value);
  std::string &name = names[value];
  if (name.empty()) {
    auto hint = dyn_cast<NameLoc>(value.getLoc());
    auto isIdentifierChar = [](char c) { return llvm::isAlnum(c) || c == '_'; };
    Type type = value.getType();
    if (hint && llvm::all_of(hint.getName().getValue(), isIdentifierChar))
      name = freshName(hint.getName());
    else
      name = freshName(isa<MemRefType>(type)       ? "p"
                       : type.isIndex()            ? "i"
                       : isa<BlockArgument>(value) ? "acc"
                                                   : "v");
  }
  return name;
}

} // namespace castnn
