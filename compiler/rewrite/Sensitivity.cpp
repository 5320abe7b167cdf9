#include "compiler/rewrite/Sensitivity.h"

#include "compiler/expand/LogSoftmax.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Weights.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// An epsilon of this size hides the rounding errors of values of ordinary size.
constexpr double largeEpsilon = 0x1p-10;
/// Times this, a denormal is a number that a model may mean.
constexpr double hugeFactor = 0x1p24;

/// Whether `value` is zero where `x` is.
static bool vanishesWith(Value value, Value x, int depth = 6) {
  if (isSameScalar(value, x) || constantOf(value) == 0)
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0)
    return false;
  auto vanishes = [&](Value operand) { return vanishesWith(operand, x, depth - 1); };
  if (isa<arith::SubFOp>(op) && constantOf(op->getOperand(1)) == 1)
    if (auto power = op->getOperand(0).getDefiningOp<math::ExpOp>())
      return vanishes(power.getOperand());
  return isa<arith::MulFOp, arith::NegFOp>(op) && llvm::any_of(op->getOperands(), vanishes);
}

/// Whether `comparison` only chooses between values that meet at its threshold, as a leaky ReLU's
/// or a maximum's does.
static bool isContinuous(Operation *comparison) {
  Value lhs = comparison->getOperand(0);
  Value rhs = comparison->getOperand(1);
  auto meets = [&](Value choice) {
    return isSameScalar(choice, lhs) || isSameScalar(choice, rhs) ||
           (constantOf(rhs) == 0 && vanishesWith(choice, lhs)) ||
           (constantOf(lhs) == 0 && vanishesWith(choice, rhs));
  };
  return llvm::all_of(comparison->getUsers(), [&](Operation *user) {
    return isa<arith::SelectOp>(user) && llvm::all_of(user->getOperands().drop_front(), meets);
  });
}

/// GEMMs and windows are too costly to run at the speed of denormals for a difference of 1e-38.
static bool flushesUnlessDecisive(Operation *op) {
  return isa<ConvOp, MatMulOp, AttentionOp, PoolOp>(op);
}

Sensitivity::Sensitivity(func::FuncOp model) : bounds(model) {
  model.getBody().walk([&](Operation *op) { seed(op); });
  // State that decays would stay denormal from run to run.
  auto isState = [&](unsigned argument) { return stateOutputOf(model, argument).has_value(); };
  if (llvm::none_of(llvm::seq(model.getNumArguments()), isState))
    for (auto [number, output] : llvm::enumerate(yieldedBy(model.getBody())))
      if (!outputState(model, number))
        raise(output, {.denormals = DenormalNeed::Visible});

  while (!worklist.empty()) {
    Value value = worklist.pop_back_val();
    if (auto result = dyn_cast<OpResult>(value))
      passThroughOp(result, needs[value]);
    else
      passThroughArgument(cast<BlockArgument>(value), needs[value]);
  }
}

void Sensitivity::raise(Value value, Need need) {
  if (!isa<FloatType>(getElementTypeOrSelf(value)))
    return;
  if (!bounds.of(value).mayBeDenormal())
    need.denormals = DenormalNeed::None;
  Need &known = needs[value];
  if (need.rounding <= known.rounding && need.denormals <= known.denormals)
    return;
  known = {std::max(known.rounding, need.rounding), std::max(known.denormals, need.denormals)};
  worklist.push_back(value);
}

void Sensitivity::seedPole(Value operand) {
  double distance = bounds.of(operand).leastMagnitude();
  if (distance < largeEpsilon)
    raise(operand, {distance > 0 ? RoundingNeed::AtTies : RoundingNeed::Always,
                    distance < tinyFloat ? DenormalNeed::Decisive : DenormalNeed::None});
}

void Sensitivity::seedComparison(Operation *comparison) {
  Value lhs = comparison->getOperand(0);
  Value rhs = comparison->getOperand(1);
  double threshold = std::max(bounds.of(lhs).leastMagnitude(), bounds.of(rhs).leastMagnitude());
  // Tests for NaN, for infinity and for the range of a cast have no threshold that data is near.
  constexpr double outOfReach = 0x1p30;
  if (isSameScalar(lhs, rhs) || threshold > outOfReach || isContinuous(comparison))
    return;
  for (Value operand : {lhs, rhs})
    raise(operand, {RoundingNeed::Always,
                    threshold < tinyFloat ? DenormalNeed::Decisive : DenormalNeed::None});
}

void Sensitivity::seed(Operation *op) {
  using namespace arith;
  constexpr Need everything = {RoundingNeed::Always, DenormalNeed::Decisive};
  if (isa<CmpFOp>(op)) {
    seedComparison(op);
  } else if (isa<math::FloorOp, math::CeilOp, RemFOp, BitcastOp>(op)) {
    for (Value operand : op->getOperands())
      raise(operand, everything);
  } else if (isa<math::RoundEvenOp, math::RoundOp, math::TruncOp, FPToSIOp, FPToUIOp>(op)) {
    raise(op->getOperand(0), {RoundingNeed::AtTies});
  } else if (isa<math::AsinOp, math::AcosOp, math::AtanhOp, math::AcoshOp>(op)) {
    raise(op->getOperand(0), {RoundingNeed::Always});
  } else if (isa<math::SqrtOp, math::RsqrtOp, math::LogOp, math::Log2Op, math::Log10Op>(op) &&
             !isLogOfSoftmax(op)) {
    seedPole(op->getOperand(0));
  } else if (auto power = dyn_cast<math::PowFOp>(op)) {
    std::optional<double> exponent = constantOf(power.getRhs());
    if (!exponent || *exponent < 0 || *exponent != std::floor(*exponent))
      seedPole(power.getLhs());
  } else if (auto quotient = dyn_cast<DivFOp>(op)) {
    seedPole(quotient.getRhs());
    if (bounds.of(quotient.getRhs()).leastMagnitude() < 1 / hugeFactor)
      raise(quotient.getLhs(), {.denormals = DenormalNeed::Decisive});
  } else if (isa<MulFOp>(op)) {
    for (unsigned side : {0, 1})
      if (bounds.of(op->getOperand(side)).leastMagnitude() > hugeFactor)
        raise(op->getOperand(1 - side), {.denormals = DenormalNeed::Decisive});
  } else if (auto norm = dyn_cast<NormOp>(op)) {
    double epsilon = norm.getEpsilon().convertToDouble();
    if (epsilon < largeEpsilon)
      raise(norm.getInput(), {RoundingNeed::AtTies});
    if (epsilon < tinyFloat)
      raise(norm.getEpilogue().getArgument(0), {.denormals = DenormalNeed::Decisive});
  }
}

void Sensitivity::passThroughOp(OpResult result, Need need) {
  Operation *op = result.getOwner();
  if (need.denormals == DenormalNeed::Visible && (flushesUnlessDecisive(op) || isa<LoopOp>(op)))
    need.denormals = DenormalNeed::None;
  if (auto producer = dyn_cast<ProducerOp>(op))
    return raise(yieldedBy(producer.getElementRegion())[0], need);
  if (auto routine = dyn_cast<RoutineOp>(op))
    return raise(routine.getBody().getArgument(result.getResultNumber()), need);
  if (isa<IfOp, LoopOp>(op)) {
    for (Region &region : op->getRegions())
      raise(yieldedBy(region)[result.getResultNumber()], need);
    if (isa<LoopOp>(op))
      raise(op->getOperand(result.getResultNumber()), need);
    return;
  }

  // These are exact at a point or two.
  if (isa<math::ExpOp, math::TanhOp, math::ErfOp, math::SinOp, math::CosOp>(op))
    need.rounding = std::min(need.rounding, RoundingNeed::AtTies);
  if (isa<math::ExpOp, math::CosOp>(op))
    need.denormals = DenormalNeed::None;
  for (Value operand : op->getOperands())
    raise(operand, need);
  // Of a scalar branch or loop, any value that it yields may become this result.
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Value yielded : block.getTerminator()->getOperands())
        raise(yielded, need);
}

void Sensitivity::passThroughArgument(BlockArgument argument, Need need) {
  Operation *op = argument.getOwner()->getParentOp();
  unsigned number = argument.getArgNumber();
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    raise(yieldedBy(reduce.getBody())[0], need);
  } else if (auto attention = dyn_cast<AttentionOp>(op);
             attention && argument.getParentRegion() == &attention.getScore()) {
    raise(attention.getQuery(), need);
    raise(attention.getKey(), need);
  } else if (isa<ProducerOp>(op)) {
    passThroughHeavyOp(op, need);
  } else if (isa<RoutineOp>(op)) {
    for (Operation *user : argument.getUsers())
      if (auto store = dyn_cast<memref::StoreOp>(user))
        raise(store.getValue(), need);
    if (number < op->getNumOperands())
      raise(op->getOperand(number), need);
  } else if (isa<LoopOp>(op)) {
    raise(op->getResult(number), need);
  } else {
    for (Value result : op->getResults())
      raise(result, need);
  }
}

void Sensitivity::passThroughHeavyOp(Operation *op, Need need) {
  RoundingNeed beforeExp =
      need.rounding == RoundingNeed::Always ? RoundingNeed::AtTies : RoundingNeed::None;
  if (isa<SoftmaxOp>(op))
    return raise(op->getOperand(0), {beforeExp});
  if (isa<NormOp>(op))
    return raise(op->getOperand(0),
                 {std::min(need.rounding, RoundingNeed::AtTies), need.denormals});
  if (auto attention = dyn_cast<AttentionOp>(op)) {
    raise(yieldedBy(attention.getScore())[0], {beforeExp});
    return raise(attention.getValue(), {beforeExp, need.denormals});
  }
  if (!hasTrainedWeights(op))
    for (Value operand : op->getOperands())
      raise(operand, need);
}

bool Sensitivity::hasTrainedWeights(Operation *op) {
  return isa<ConvOp, MatMulOp>(op) && llvm::any_of(op->getOperands(), [&](Value operand) {
           auto [known, isNew] = trainedWeights.try_emplace(rootOf(operand));
           if (isNew)
             known->second = looksTrained(operand);
           return known->second;
         });
}

bool Sensitivity::needsExactResult(ProducerOp op) {
  if (!isa_and_nonnull<FloatType>(op.getComputedType()))
    return false;
  RoundingNeed need = needs.lookup(op.getElementRegion().getArgument(0)).rounding;
  return need == RoundingNeed::Always ||
         (need == RoundingNeed::AtTies && isa<ConvOp, MatMulOp>(*op) && !hasTrainedWeights(op));
}

DenormalNeed Sensitivity::denormalNeedWithin(Operation *op) const {
  DenormalNeed need = DenormalNeed::None;
  op->walk([&](Operation *inner) {
    if (inner != op)
      for (Value operand : inner->getOperands())
        if (!isa<RankedTensorType>(operand.getType()))
          need = std::max(need, denormalNeedOf(operand));
  });
  return need;
}

DenseSet<Operation *> exactOpsOf(func::FuncOp model) {
  Sensitivity sensitivity(model);
  DenseSet<Operation *> ops;
  model.walk([&](ProducerOp op) {
    if (sensitivity.needsExactResult(op))
      ops.insert(op);
  });
  return ops;
}

} // namespace castnn
