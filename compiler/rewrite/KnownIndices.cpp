// Interprets integer ops on symbolic indices.
#include "compiler/rewrite/KnownIndices.h"

#include "compiler/constants/HostTensor.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// What stays within 32 bits cannot wrap in any type that is followed here.
static bool isSmall(const Index &index) {
  return index.min() >= -INT32_MAX && index.max() <= INT32_MAX;
}

/// The entry of `table` at `position`, if that is affine in the variables, whose sizes are given.
static std::optional<Index> entryOf(const HostTensor &table, const Index &position,
                                    ArrayRef<int64_t> sizes) {
  if (!isInside(position, table.size()))
    return std::nullopt;
  Shape point(sizes.size(), 0);
  auto entry = [&] { return table.integerAt(position.evaluate(point)); };
  if (!isSmall(entry()))
    return std::nullopt;
  Index fitted = entry();
  SmallVector<unsigned> used;
  for (unsigned id = 0; id < sizes.size(); ++id) {
    if (!position.dependsOn(id))
      continue;
    used.push_back(id);
    point[id] = 1;
    if (!isSmall(entry()))
      return std::nullopt;
    fitted += Index::variable(id, 0, sizes[id] - 1) * (entry() - fitted.constant());
    point[id] = 0;
  }
  while (entry() == fitted.evaluate(point)) {
    auto *carry = llvm::find_if(
        used, [&](unsigned id) { return (point[id] = (point[id] + 1) % sizes[id]) != 0; });
    if (carry == used.end())
      return fitted;
  }
  return std::nullopt;
}

static std::optional<Index> decide(arith::CmpIPredicate predicate, const Index &lhs,
                                   const Index &rhs) {
  using enum arith::CmpIPredicate;
  bool isUnsigned = predicate == ult || predicate == ule;
  if ((!isUnsigned && predicate != slt && predicate != sle) ||
      (isUnsigned && (lhs.min() < 0 || rhs.min() < 0)))
    return std::nullopt;
  Index margin = rhs - lhs + (predicate == sle || predicate == ule ? 1 : 0);
  if (margin.min() > 0 || margin.max() <= 0)
    return margin.min() > 0 ? 1 : 0;
  return std::nullopt;
}

KnownIndices::KnownIndices(Region &region)
    : KnownIndices(region, domainIndices(domainOf(region)), domainOf(region)) {}

KnownIndices::KnownIndices(Region &region, ArrayRef<Index> coordinates, ArrayRef<int64_t> extents)
    : sizes(extents), coordinates(coordinates) {
  region.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      std::optional<Index> end = of(loop.getUpperBound());
      if (end && end->asConstant() > 0 && of(loop.getLowerBound()) == Index(0) &&
          of(loop.getStep()) == Index(1)) {
        known[loop.getInductionVar()] = Index::variable(sizes.size(), 0, end->constant() - 1);
        sizes.push_back(end->constant());
      }
    } else if (op->getNumResults() == 1) {
      Type type = op->getResult(0).getType();
      if (!type.isIndex() && !type.isInteger(64) && !type.isInteger(32) && !isa<arith::CmpIOp>(op))
        return;
      if (std::optional<Index> index = compute(op); index && isSmall(*index))
        known[op->getResult(0)] = *index;
    }
  });
}

std::optional<Index> KnownIndices::of(Value value) const {
  auto entry = known.find(value);
  return entry == known.end() ? std::nullopt : std::optional(entry->second);
}

std::optional<Indices> KnownIndices::of(ValueRange values) const {
  Indices indices;
  for (Value value : values) {
    std::optional<Index> index = of(value);
    if (!index)
      return std::nullopt;
    indices.push_back(*index);
  }
  return indices;
}

std::optional<Indices> KnownIndices::indicesOf(Operation *access) const {
  if (auto gather = dyn_cast_or_null<GatherOp>(access))
    return of(gather.getIndices());
  if (auto read = dyn_cast_or_null<ReadOp>(access); read && !read.getPadding())
    return applyMap(read.getMap(), coordinates);
  return std::nullopt;
}

std::optional<Index> KnownIndices::compute(Operation *op) const {
  if (APInt constant; matchPattern(op, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  if (auto index = dyn_cast<IndexOp>(op))
    return coordinates[index.getDim()];
  if (std::optional<Indices> at = indicesOf(op)) {
    Value table = op->getOperand(0);
    auto constant = rootOf(table).getDefiningOp<ConstantOp>();
    if (!constant || !isInside(*at, shapeOf(table)))
      return std::nullopt;
    return entryOf(constantData(constant), rootOffset(table, *at), sizes);
  }
  if (isa<arith::SelectOp, GuardOp>(op)) {
    std::optional<Index> holds = of(op->getOperand(0));
    if (holds == Index(1))
      return of(op->getOperand(1));
    return holds && isa<arith::SelectOp>(op) ? of(op->getOperand(2)) : std::nullopt;
  }

  std::optional<Indices> operands = of(op->getOperands());
  if (!operands || operands->empty() || op->getOperand(0).getType().isInteger(1))
    return std::nullopt;
  const Index &lhs = operands->front();
  const Index &rhs = operands->back();
  if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
    return lhs;
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? lhs + rhs : lhs - rhs;
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return decide(compare.getPredicate(), lhs, rhs);
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op) && ((rhs - lhs).min() >= 0 || (rhs - lhs).max() <= 0))
    return ((rhs - lhs).min() >= 0) == isa<arith::MinSIOp>(op) ? lhs : rhs;
  if (isa<arith::MulIOp>(op) && rhs.asConstant())
    return lhs * rhs.constant();
  if (isa<arith::DivUIOp, arith::RemUIOp>(op) && lhs.min() >= 0 && rhs.asConstant() > 0)
    return isa<arith::DivUIOp>(op) ? lhs / rhs.constant() : lhs % rhs.constant();
  return std::nullopt;
}

} // namespace castnn
