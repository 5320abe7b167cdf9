#include "targets/cpu/generate/VectorMath.h"

#include "compiler/emit/Builder.h"
#include "compiler/rewrite/Sigmoid.h"
#include "dialects/graph/GraphOps.h"
#include "dialects/kernel/KernelOps.h"
#include "targets/cpu/generate/math/Functions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

using namespace mlir;
using namespace castnn::vector_math;

namespace castnn {

Val expOfNonPositive(Val x) {
  Val power = exp(x);
  if (auto op = power.get().getDefiningOp<math::ExpOp>())
    op->setAttr(kernel::nonPositiveAttrName, x.builder().ir().getUnitAttr());
  return power;
}

/// Orders `ops`, which write nothing, by their distance from the start of their chains. Independent
/// chains then take turns, and a core overlaps them without looking far ahead.
static void interleave(ArrayRef<Operation *> ops) {
  DenseMap<Operation *, int64_t> levels;
  std::map<int64_t, SmallVector<Operation *>> byLevel;
  for (Operation *op : ops) {
    int64_t level = 0;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        level = std::max(level, levels.lookup(operand.getDefiningOp()));
    });
    bool isStep = isa<VectorType>(op->getResult(0).getType()) && op->getNumOperands() > 0;
    levels[op] = level + (isStep ? 1 : 0);
    byLevel[levels[op]].push_back(op);
  }
  Operation *end = ops.back()->getNextNode();
  for (const auto &[level, peers] : byLevel)
    for (Operation *op : peers)
      op->moveBefore(end);
}

/// Interleaves each run of ops between writes that holds several of `expanded`.
static void interleaveRuns(Block &block, const DenseSet<Operation *> &expanded) {
  SmallVector<Operation *> run;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (op.getNumResults() == 1 && (op.getNumRegions() == 0 || expanded.contains(&op))) {
      run.push_back(&op);
      continue;
    }
    if (llvm::count_if(run, [&](Operation *member) { return expanded.contains(member); }) > 1)
      interleave(run);
    run.clear();
  }
}

static bool holdsFloats(Value value) {
  return isa<VectorType>(value.getType()) && getElementTypeOrSelf(value).isF32();
}

void fuseRounding(Operation *kernel) {
  kernel->walk([](arith::FPToSIOp conversion) {
    auto rounding = conversion.getIn().getDefiningOp<math::RoundEvenOp>();
    if (!rounding || !holdsFloats(rounding) || !getElementTypeOrSelf(conversion).isInteger(32))
      return;
    OpBuilder ir(conversion);
    Value rounded = kernel::RoundOp::create(ir, conversion.getLoc(), conversion.getType(),
                                            rounding.getOperand());
    conversion.replaceAllUsesWith(rounded);
    conversion.erase();
  });
}

/// The x of `tanh(x) + 1`, if `sum` is that and nothing else needs the tanh.
static Value tanhPlusOneArgument(arith::AddFOp sum) {
  auto tanh = sum.getLhs().getDefiningOp<math::TanhOp>();
  return tanh && tanh->hasOneUse() && matchPattern(sum.getRhs(), m_OneFloat()) ? tanh.getOperand()
                                                                               : nullptr;
}

/// The x of `exp(-abs(x))`, if `value` is that.
static Value decayArgument(Value value) {
  Value x;
  matchPattern(value,
               m_Op<math::ExpOp>(m_Op<arith::NegFOp>(m_Op<math::AbsFOp>(matchers::m_Any(&x)))));
  return x;
}

/// The x of `max(x, 0) + log1p(exp(-abs(x)))`, if `value` is that.
static Value softplusArgument(Value value) {
  Value x;
  Value decay;
  auto softplus =
      m_Op<arith::AddFOp>(m_Op<arith::MaximumFOp>(matchers::m_Any(&x), m_AnyZeroFloat()),
                          m_Op<math::Log1pOp>(matchers::m_Any(&decay)));
  return matchPattern(value, softplus) && decayArgument(decay) == x ? x : nullptr;
}

/// What replaces `op` together with the ops that lead up to it; null if it ends no such pattern.
static Val expandPattern(Builder &b, Operation *op, Denormals denormals) {
  auto applied = [&](Value argument, auto function) {
    return argument ? function(b.wrap(argument)) : Val();
  };
  bool isFloat32 = holdsFloats(op->getResult(0));
  return llvm::TypeSwitch<Operation *, Val>(op)
      .Case([&](arith::DivFOp quotient) {
        return applied(isFloat32 ? sigmoidArgument(quotient) : nullptr, logistic);
      })
      .Case([&](arith::AddFOp sum) {
        return applied(isFloat32 ? tanhPlusOneArgument(sum) : nullptr, tanhPlusOne);
      })
      .Case([&](math::TanhOp tanh) {
        return applied(softplusArgument(tanh.getOperand()),
                       [&](Val x) { return tanhOfSoftplus(x, denormals); });
      })
      .Case([&](math::Log1pOp log) {
        return applied(decayArgument(log.getOperand()) ? log.getOperand() : nullptr,
                       logOfOnePlusFraction);
      })
      .Default([](Operation *) { return Val(); });
}

/// Null for an op that is no elementary function.
static Val expandFunction(Builder &b, Operation *op, Denormals denormals) {
  Val x = b.wrap(op->getOperand(0));
  return llvm::TypeSwitch<Operation *, Val>(op)
      .Case([&](math::ExpOp exp) {
        return op->hasAttr(kernel::nonPositiveAttrName) || decayArgument(exp)
                   ? exponentialOfNonPositive(x, denormals)
                   : exponential(x);
      })
      .Case([&](math::LogOp) { return logarithm(x, denormals); })
      .Case([&](math::Log1pOp) { return logOfOnePlus(x); })
      .Case([&](math::PowFOp pow) { return power(x, b.wrap(pow.getRhs())); })
      .Case([&](math::ErfOp) { return errorFunction(x); })
      .Case([&](math::SinOp) { return sine(x); })
      .Case([&](math::CosOp) { return cosine(x); })
      .Case([&](math::TanOp) { return tangent(x); })
      .Case([&](math::AsinOp) { return arcsine(x); })
      .Case([&](math::AcosOp) { return arccosine(x); })
      .Case([&](math::AtanOp) { return arctangent(x); })
      .Case([&](math::SinhOp) { return hyperbolicSine(x); })
      .Case([&](math::CoshOp) { return hyperbolicCosine(x); })
      .Case([&](math::TanhOp) { return hyperbolicTangent(x); })
      .Case([&](math::AsinhOp) { return inverseHyperbolicSine(x); })
      .Case([&](math::AcoshOp) { return inverseHyperbolicCosine(x); })
      .Case([&](math::AtanhOp) { return inverseHyperbolicTangent(x); })
      .Case([&](arith::RemFOp rest) { return truncatedRemainder(x, b.wrap(rest.getRhs())); })
      .Default([](Operation *) { return Val(); });
}

void expandVectorMath(Operation *kernel) {
  Denormals denormals = graph::keepsDenormals(kernel) ? Denormals::Kept : Denormals::Flushed;
  DenseSet<Operation *> expanded;
  for (auto *expand : {expandPattern, expandFunction}) {
    SmallVector<Operation *> ops;
    kernel->walk([&](Operation *op) {
      auto type =
          op->getNumResults() == 1 ? dyn_cast<VectorType>(op->getResult(0).getType()) : nullptr;
      if (type && isa<Float32Type, Float64Type>(type.getElementType()) &&
          op->getNumOperands() > 0 && op->getNumRegions() == 0)
        ops.push_back(op);
    });
    // From the end, so that the longest pattern is found first.
    for (Operation *op : llvm::reverse(ops)) {
      Builder b(OpBuilder(op), op->getLoc());
      if (Val result = op->use_empty() ? Val() : expand(b, op, denormals)) {
        op->getResult(0).replaceAllUsesWith(result.get());
        expanded.insert(result.get().getDefiningOp());
      }
      if (isOpTriviallyDead(op)) {
        expanded.erase(op);
        op->erase();
      }
    }
  }
  kernel->walk([&](Block *block) { interleaveRuns(*block, expanded); });
}

} // namespace castnn
