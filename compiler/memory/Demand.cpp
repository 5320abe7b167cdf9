#include "compiler/memory/Demand.h"

#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;

namespace castnn {

/// A size of more atoms gives way to a simpler bound, since each op would add to it.
constexpr int64_t mostAtoms = 32;

LiveIndices::LiveIndices(const Box &box) : coordinates(box.rank()) {
  for (const Box::Axis &axis : box.axes())
    coordinates[axis.dim] = coordinates[axis.dim] * axis.bound + add(axis.bound, axis.size);
}

Index LiveIndices::add(int64_t bound, const SizeExpr &size) {
  sizes.push_back(size);
  return Index::variable(sizes.size() - 1, 0, bound - 1);
}

SizeExpr LiveIndices::reach(const Index &index) const {
  SizeExpr last = index.constant();
  for (const auto &[coefficient, atom] : index.terms()) {
    SizeExpr extreme = coefficient > 0 ? atom->max : atom->min;
    if (coefficient > 0 && atom->kind == Index::Atom::Kind::Variable)
      extreme = sizes[atom->id] - 1;
    else if (coefficient > 0 && atom->kind == Index::Atom::Kind::Quotient)
      extreme = (reach(atom->dividend) - 1) / atom->divisor;
    last = last + extreme * coefficient;
  }
  return last + 1;
}

namespace {

/// Bounds on an integer, both included, as far as they are known.
struct Bounds {
  bool isNatural() const { return low && high && low->min() >= 0; }

  std::optional<SizeExpr> low;
  std::optional<SizeExpr> high;
};

/// Interprets the index arithmetic of a scalar region on symbolic intervals.
class BoundFinder {
public:
  explicit BoundFinder(const LiveIndices &variables) : variables(variables) {}

  Bounds of(Value value) {
    if (auto known = cache.find(value); known != cache.end())
      return known->second;
    Bounds bounds = compute(value);
    // Past 32 bits, the arithmetic may have wrapped around.
    for (const std::optional<SizeExpr> &bound : {bounds.low, bounds.high})
      if (bound && (bound->min() < INT32_MIN || bound->max() > INT32_MAX))
        return cache[value] = {};
    for (std::optional<SizeExpr> *bound : {&bounds.low, &bounds.high})
      if (*bound && (*bound)->complexity() > mostAtoms)
        *bound = bound == &bounds.low ? (*bound)->min() : (*bound)->max();
    return cache[value] = bounds;
  }

private:
  using Side = std::optional<SizeExpr>;
  using Function = SizeExpr (*)(const SizeExpr &, const SizeExpr &);

  static Side both(Function function, const Side &lhs, const Side &rhs) {
    return lhs && rhs ? Side(function(*lhs, *rhs)) : std::nullopt;
  }
  static Side either(Function function, const Side &lhs, const Side &rhs) {
    return lhs && rhs ? function(*lhs, *rhs) : lhs ? lhs : rhs;
  }
  static Bounds join(const Bounds &lhs, const Bounds &rhs) {
    return {both(min, lhs.low, rhs.low), both(max, lhs.high, rhs.high)};
  }

  static Bounds ofBinary(Operation *op, const Bounds &lhs, const Bounds &rhs) {
    using namespace arith;
    if (isa<MinSIOp>(op))
      return {both(min, lhs.low, rhs.low), either(min, lhs.high, rhs.high)};
    if (isa<MaxSIOp>(op))
      return {either(max, lhs.low, rhs.low), both(max, lhs.high, rhs.high)};
    if (!lhs.low || !lhs.high || !rhs.low || !rhs.high)
      return {};
    if (isa<AddIOp>(op))
      return {*lhs.low + *rhs.low, *lhs.high + *rhs.high};
    if (isa<SubIOp>(op))
      return {*lhs.low - *rhs.high, *lhs.high - *rhs.low};
    if (isa<MulIOp>(op) && rhs.high == rhs.low && rhs.high->max() < 0)
      return {*lhs.high * *rhs.low, *lhs.low * *rhs.low};
    if (!lhs.isNatural() || !rhs.isNatural())
      return {};
    if (isa<MulIOp>(op))
      return {*lhs.low * *rhs.low, *lhs.high * *rhs.high};
    if (isa<DivSIOp, DivUIOp>(op))
      return {0, *lhs.high / *rhs.low};
    return isa<RemSIOp, RemUIOp>(op) ? Bounds{0, *rhs.high - 1} : Bounds();
  }

  Bounds compute(Value value) {
    if (!value.getType().isIndex() && !value.getType().isInteger(64))
      return {};
    if (APInt number; matchPattern(value, m_ConstantInt(&number)))
      return number.isSignedIntN(32) ? Bounds{number.getSExtValue(), number.getSExtValue()}
                                     : Bounds();
    if (scf::ForOp loop = scf::getForInductionVarOwner(value)) {
      Side first = of(loop.getLowerBound()).low;
      Side end = of(loop.getUpperBound()).high;
      return {first, end ? Side(*end - 1) : std::nullopt};
    }
    if (!value.getDefiningOp())
      return {};
    return llvm::TypeSwitch<Operation *, Bounds>(value.getDefiningOp())
        .Case([&](graph::IndexOp index) {
          return Bounds{0, variables.reach(variables.coordinates[index.getDim()]) - 1};
        })
        .Case([](graph::SizeOp size) { return Bounds{size.getSize(), size.getSize()}; })
        .Case([&](graph::GuardOp guard) { return join(of(guard.getValue()), {0, 0}); })
        .Case([&](arith::IndexCastOp cast) { return of(cast.getIn()); })
        .Case([&](arith::SelectOp choice) {
          Bounds ifTrue = of(choice.getTrueValue());
          return join(ifTrue, of(choice.getFalseValue()));
        })
        .Default([&](Operation *op) {
          if (op->getNumOperands() != 2 || !isa<arith::ArithDialect>(op->getDialect()))
            return Bounds();
          Bounds lhs = of(op->getOperand(0));
          return ofBinary(op, lhs, of(op->getOperand(1)));
        });
  }

  const LiveIndices &variables;
  llvm::DenseMap<Value, Bounds> cache;
};

} // namespace

/// A gather through a view joins the view's indices, as in `head * 512 + row`. Each part gets a
/// variable, so that the gaps between them show.
static std::optional<Index> asSumOfParts(Value index, LiveIndices &variables, BoundFinder &bounds) {
  if (auto coordinate = index.getDefiningOp<graph::IndexOp>())
    return variables.coordinates[coordinate.getDim()];
  if (auto sum = index.getDefiningOp<arith::AddIOp>()) {
    std::optional<Index> lhs = asSumOfParts(sum.getLhs(), variables, bounds);
    std::optional<Index> rhs = asSumOfParts(sum.getRhs(), variables, bounds);
    return lhs && rhs ? std::optional(*lhs + *rhs) : std::nullopt;
  }
  auto product = index.getDefiningOp<arith::MulIOp>();
  if (APInt factor; product && matchPattern(product.getRhs(), m_ConstantInt(&factor)) &&
                    factor.isStrictlyPositive() && factor.isSignedIntN(32)) {
    std::optional<Index> part = asSumOfParts(product.getLhs(), variables, bounds);
    return part && part->max() <= INT32_MAX ? std::optional(*part * factor.getSExtValue())
                                            : std::nullopt;
  }
  Bounds own = bounds.of(index);
  if (!own.isNatural() || own.high->max() < 0)
    return std::nullopt;
  return variables.add(own.high->max() + 1, max(*own.high + 1, 0));
}

Index LiveIndices::add(Value index, int64_t bound) {
  BoundFinder bounds(*this);
  if (std::optional<Index> parts = asSumOfParts(index, *this, bounds);
      parts && parts->max() < bound)
    return *parts;
  std::optional<SizeExpr> last = bounds.of(index).high;
  return add(bound, last ? clamp(*last + 1, 0, bound) : bound);
}

/// The strides at which the demands' indices may take a dimension apart, each a factor of the one
/// before. The last is 1.
static Shape stridesWithin(int64_t size, size_t dim, ArrayRef<Demand> demands) {
  std::set<int64_t, std::greater<>> candidates = {1};
  for (const Demand &demand : demands)
    for (const Index::Term &term : demand.at[dim].terms())
      if (term.coefficient > 0 && demand.at[dim].terms().size() > 1)
        candidates.insert(term.coefficient);
  Shape strides;
  for (int64_t stride : candidates)
    if (stride == 1 || (stride < size && (strides.empty() ? size : strides.back()) % stride == 0))
      strides.push_back(stride);
  return strides;
}

static std::vector<Box::Axis> axesOf(int64_t size, size_t dim, ArrayRef<Demand> demands,
                                     ArrayRef<int64_t> strides) {
  std::vector<Box::Axis> axes;
  int64_t outer = size;
  for (int64_t stride : strides) {
    int64_t bound = outer / stride;
    SizeExpr needed = 0;
    for (const Demand &demand : demands) {
      Index digit = (outer == size ? demand.at[dim] : demand.at[dim] % outer) / stride;
      needed = max(needed, demand.variables.reach(digit));
    }
    needed = needed.complexity() <= mostAtoms ? min(needed, bound) : needed.max();
    if (SizeRange range = needed.range(); !range.varies())
      needed = 2 * range.low > bound ? bound : range.low;
    if (!axes.empty() && needed == bound)
      axes.back() = {axes.back().dim, axes.back().bound * bound, axes.back().size * bound};
    else
      axes.push_back({static_cast<int64_t>(dim), bound, needed});
    outer = stride;
  }
  return axes;
}

Box boxAround(ArrayRef<int64_t> shape, ArrayRef<Demand> demands) {
  if (product(shape) == 0 || demands.empty())
    return Box(shape);
  std::vector<Box::Axis> axes;
  for (auto [dim, size] : llvm::enumerate(shape)) {
    // Where the indices only look like digits, as a window's do, one axis is the tighter.
    std::vector<Box::Axis> whole = axesOf(size, dim, demands, 1);
    std::vector<Box::Axis> split = axesOf(size, dim, demands, stridesWithin(size, dim, demands));
    bool splits = Box(split).count().typical() < Box(whole).count().typical();
    llvm::append_range(axes, splits ? split : whole);
  }
  return Box(axes);
}

} // namespace castnn
