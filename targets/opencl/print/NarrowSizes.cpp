#include "targets/opencl/print/NarrowSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;

namespace castnn::opencl {
namespace {

using namespace arith;

bool isLong(Type type) { return type.isInteger(64); }

/// Unlike the bounds that decide the width of indices, these assume nothing about the data.
class Magnitudes {
public:
  explicit Magnitudes(const LaunchFacts &facts) : facts(facts) {}

  double of(Value value) {
    if (const auto known = bounds.find(value); known != bounds.end())
      return known->second;
    const double bound = value.getDefiningOp() ? boundOf(value.getDefiningOp()) : HUGE_VAL;
    return bounds[value] = value.getType().isIndex() ? std::min<double>(bound, INT32_MAX) : bound;
  }

private:
  double boundOf(Operation *op) {
    if (APInt known; matchPattern(op, m_ConstantInt(&known)))
      return std::abs(known.signedRoundToDouble());
    if (const std::optional<int64_t> bound = facts.boundOf(op))
      return static_cast<double>(*bound);
    auto operand = [&](unsigned number) { return of(op->getOperand(number)); };
    if (isa<AddIOp, SubIOp>(op))
      return operand(0) + operand(1);
    if (isa<MulIOp>(op))
      return operand(0) * operand(1);
    if (isa<MinSIOp, MaxSIOp>(op))
      return std::max(operand(0), operand(1));
    if (isa<SelectOp>(op))
      return std::max(operand(1), operand(2));
    // `Builder` divides an index as unsigned only if it is not negative.
    const bool dividesIndex = isa<DivUIOp, RemUIOp>(op) && op->getResult(0).getType().isIndex();
    return dividesIndex || isa<IndexCastOp, DivSIOp, RemSIOp>(op) ? operand(0) : HUGE_VAL;
  }

  const LaunchFacts &facts;
  DenseMap<Value, double> bounds;
};

} // namespace

void narrowSizes(func::FuncOp kernel, const LaunchFacts &facts) {
  Magnitudes magnitudes(facts);
  SmallVector<Value> longs;
  const WalkResult result = kernel.walk([&](Operation *op) {
    for (const Value value : op->getResults())
      if (isLong(value.getType()))
        longs.push_back(value);
    const bool takesAnyWidth = isa<AddIOp, SubIOp, MulIOp, DivSIOp, RemSIOp, MinSIOp, MaxSIOp,
                                   SelectOp, CmpIOp, IndexCastOp, SIToFPOp>(op);
    return takesAnyWidth || llvm::none_of(op->getOperandTypes(), isLong) ? WalkResult::advance()
                                                                         : WalkResult::interrupt();
  });
  auto fits = [&](Value value) { return magnitudes.of(value) <= INT32_MAX; };
  if (result.wasInterrupted() || !llvm::all_of(longs, fits))
    return;
  const Type narrow = IntegerType::get(kernel.getContext(), 32);
  for (Value value : longs) {
    value.setType(narrow);
    if (auto constant = value.getDefiningOp<ConstantOp>())
      constant.setValueAttr(
          IntegerAttr::get(narrow, cast<IntegerAttr>(constant.getValue()).getInt()));
  }
}

} // namespace castnn::opencl
