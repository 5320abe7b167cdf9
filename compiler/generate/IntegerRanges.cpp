#include "compiler/generate/IntegerRanges.h"

#include "compiler/generate/LaneOps.h"
#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace castnn {

static bool isInteger(Value value) { return value.getType().isIntOrIndex(); }
static bool isWide(Value value) { return isInteger(value) && bitsOfLane(value.getType()) == 64; }

static ConstantIntRanges between(int64_t low, int64_t high) {
  return ConstantIntRanges::fromSigned(APInt(64, low, /*isSigned=*/true),
                                       APInt(64, std::max(low, high), /*isSigned=*/true));
}

ConstantIntRanges IntegerRanges::rangeOf(Value value) const {
  if (auto found = ranges.find(value); found != ranges.end())
    return found->second;
  APInt known;
  return matchPattern(value, m_ConstantInt(&known))
             ? ConstantIntRanges::constant(known)
             : ConstantIntRanges::maxRange(bitsOfLane(value.getType()));
}

/// What is only chosen among, as the position of a maximum is, settles at once. What still grows
/// after that may be anything.
void IntegerRanges::inferLoop(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  APInt first = rangeOf(loop.getLowerBound()).smin();
  APInt last = llvm::APIntOps::smax(first, rangeOf(loop.getUpperBound()).smax());
  ranges.insert_or_assign(loop.getInductionVar(), ConstantIntRanges::fromSigned(first, last));
  for (auto [carried, initial] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getInitArgs()))
    if (isInteger(carried))
      ranges.insert_or_assign(carried, rangeOf(initial));
  bool grows = true;
  for (int round = 0; std::exchange(grows, false); ++round) {
    infer(*loop.getBody());
    for (auto [carried, next, result] :
         llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues(), loop.getResults())) {
      if (!isInteger(carried))
        continue;
      ConstantIntRanges both = rangeOf(carried).rangeUnion(rangeOf(next));
      if (!(both == rangeOf(carried))) {
        grows = true;
        both = round == 0 ? both : ConstantIntRanges::maxRange(bitsOfLane(carried.getType()));
      }
      ranges.insert_or_assign(carried, both);
      ranges.insert_or_assign(result, both);
    }
  }
}

void IntegerRanges::infer(Block &block) {
  auto set = [&](Value value, const ConstantIntRanges &range) {
    ranges.insert_or_assign(value, range);
  };
  for (Operation &op : block) {
    if (isa<scf::ForOp>(op)) {
      inferLoop(&op);
      continue;
    }
    for (Region &inner : op.getRegions())
      for (Block &body : inner)
        infer(body);
    if (auto coordinate = dyn_cast<graph::IndexOp>(op)) {
      set(coordinate, between(0, graph::domainOf(region)[coordinate.getDim()] - 1));
    } else if (auto size = dyn_cast<graph::SizeOp>(op)) {
      set(size, between(size.getSize().range().low, size.getSize().range().high));
    } else if (auto guard = dyn_cast<graph::GuardOp>(op); guard && isWide(guard)) {
      set(guard, rangeOf(guard.getValue()).rangeUnion(between(0, 0)));
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      for (OpResult result : llvm::make_filter_range(op.getResults(), isInteger))
        set(result,
            rangeOf(branch.thenYield().getOperand(result.getResultNumber()))
                .rangeUnion(rangeOf(branch.elseYield().getOperand(result.getResultNumber()))));
    } else if (auto known = dyn_cast<InferIntRangeInterface>(op);
               known && op.getNumOperands() > 0 && llvm::all_of(op.getOperands(), isInteger)) {
      for (Value result : op.getResults())
        ranges.erase(result);
      SmallVector<IntegerValueRange> operands;
      for (Value operand : op.getOperands())
        operands.emplace_back(rangeOf(operand));
      known.inferResultRangesFromOptional(operands,
                                          [&](Value result, const IntegerValueRange &range) {
                                            if (!range.isUninitialized())
                                              set(result, range.getValue());
                                          });
    }
  }
}

bool IntegerRanges::fitsInt32(Value value) {
  if (!isWide(value))
    return false;
  if (!std::exchange(isInferred, true))
    infer(region.front());
  ConstantIntRanges range = rangeOf(value);
  return range.smin().sgt(INT32_MIN) && range.smax().sle(INT32_MAX);
}

bool IntegerRanges::worksInInt32(Operation *op) {
  using namespace arith;
  // Extending the sign keeps the order of unsigned numbers too, but not their values.
  bool needsNoSign = isa<DivUIOp, RemUIOp, UIToFPOp>(op);
  auto fits = [&](Value value) {
    return !isWide(value) ||
           (fitsInt32(value) && (!needsNoSign || rangeOf(value).smin().isNonNegative()));
  };
  return (needsNoSign || isa<AddIOp, SubIOp, MulIOp, DivSIOp, RemSIOp, MaxSIOp, MinSIOp, MaxUIOp,
                             MinUIOp, AndIOp, OrIOp, XOrIOp, SelectOp, CmpIOp, SIToFPOp>(op)) &&
         llvm::any_of(op->getOperands(), isWide) && llvm::all_of(op->getOperands(), fits) &&
         fits(op->getResult(0));
}

} // namespace castnn
