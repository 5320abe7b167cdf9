// Common subexpressions and dead code, on tensors and on scalars alike.
#include "compiler/rewrite/Regions.h"

#include "llvm/ADT/ScopedHashTable.h"

using namespace mlir;

namespace castnn {
namespace {

/// MLIR's own pass leaves regions out of the hash, and so compares every map with all the others
/// of its type.
struct SameComputation : llvm::DenseMapInfo<Operation *> {
  static unsigned getHashValue(const Operation *key) {
    auto *op = const_cast<Operation *>(key);
    llvm::hash_code hash = llvm::hash_combine_range(op->getOperands());
    op->walk([&](Operation *inner) {
      hash = llvm::hash_combine(hash, inner->getName(), inner->hashProperties(),
                                llvm::hash_combine_range(inner->getResultTypes()));
      if (isa<graph::ReadOp, graph::GatherOp>(inner) && !isa<graph::IfOp, graph::LoopOp>(op))
        hash = llvm::hash_combine(hash, inner->getOperand(0));
    });
    return hash;
  }

  static bool isEqual(const Operation *lhs, const Operation *rhs) {
    if (lhs == rhs || isMarker(lhs) || isMarker(rhs))
      return lhs == rhs;
    return OperationEquivalence::isEquivalentTo(const_cast<Operation *>(lhs),
                                                const_cast<Operation *>(rhs),
                                                OperationEquivalence::IgnoreLocations);
  }

  static bool isMarker(const Operation *op) {
    return op == getEmptyKey() || op == getTombstoneKey();
  }
};

using KnownOps = llvm::ScopedHashTable<Operation *, Operation *, SameComputation>;

} // namespace

static void mergeEqualOps(Block &block, KnownOps &known) {
  KnownOps::ScopeTy scope(known);
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        mergeEqualOps(nested, known);
    if (!isMemoryEffectFree(&op))
      continue;
    if (Operation *earlier = known.lookup(&op)) {
      op.replaceAllUsesWith(earlier);
      op.erase();
    } else {
      known.insert(&op, &op);
    }
  }
}

void removeRedundantOps(Block &block) {
  KnownOps known;
  mergeEqualOps(block, known);
  eraseDeadOps(block);
}

} // namespace castnn
