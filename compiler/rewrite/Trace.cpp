// Steps from reads into the regions of the ops that wrote what they read.
#include "compiler/rewrite/Trace.h"

#include "compiler/rewrite/Regions.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

ReadOp Term::read() const {
  auto op = value ? value.getDefiningOp<ReadOp>() : nullptr;
  return op && !op.getPadding() ? op : nullptr;
}

Term Term::traced() const {
  Term term = *this;
  // Patterns pass through few copies, and indices may grow at each.
  constexpr int maxSteps = 3;
  for (int step = 0; step < maxSteps && term.read(); ++step) {
    ReadOp read = term.read();
    auto [root, indices] = throughViews(read.getTensor(), applyMap(read.getMap(), term.at));
    if (!isa_and_nonnull<MapOp, ReduceOp>(root.getDefiningOp()) ||
        llvm::any_of(indices, hasNestedDivision))
      break;
    term = Term(root.getDefiningOp<ProducerOp>().getElementRegion(), indices);
  }
  return term;
}

std::optional<double> Term::constant() const {
  Term term = traced();
  return term ? constantOf(term.value) : std::nullopt;
}

ReduceOp Term::reduction() const {
  auto argument = dyn_cast_or_null<BlockArgument>(traced().value);
  return argument ? dyn_cast<ReduceOp>(argument.getOwner()->getParentOp()) : nullptr;
}

bool Term::sameAs(const Term &other, int depth) const {
  if (!*this || !other)
    return false;
  if (ReadOp own = read(), theirs = other.read();
      own && theirs && rootOf(own.getTensor()) == rootOf(theirs.getTensor()))
    return rootOffset(own.getTensor(), applyMap(own.getMap(), at)) ==
           rootOffset(theirs.getTensor(), applyMap(theirs.getMap(), other.at));
  Term lhs = traced();
  Term rhs = other.traced();
  if (lhs.value == rhs.value && lhs.at == rhs.at)
    return true;
  Operation *left = lhs.value.getDefiningOp();
  Operation *right = rhs.value.getDefiningOp();
  if (depth == 0 || !left || !right || isa<GraphDialect>(left->getDialect()) ||
      left->getNumRegions() > 0 || left->getName() != right->getName() ||
      left->getAttrDictionary() != right->getAttrDictionary() ||
      lhs.value.getType() != rhs.value.getType())
    return false;
  return llvm::equal(left->getOperands(), right->getOperands(), [&](Value a, Value b) {
    return Term(a, lhs.at).sameAs(Term(b, rhs.at), depth - 1);
  });
}

} // namespace castnn
