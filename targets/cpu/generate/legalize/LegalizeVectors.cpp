#include "targets/cpu/generate/legalize/LegalizeVectors.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/LaneOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::arith;

// Each function here gives what replaces an op, or null if the op is legal. The replacement's own
// ops get their turn later.

namespace castnn {

static bool takesUnsigned(Operation *op) {
  auto compare = dyn_cast<CmpIOp>(op);
  return compare ? stringifyCmpIPredicate(compare.getPredicate()).starts_with("u")
                 : op->getName().getStringRef().ends_with("ui");
}

/// The same op on int32.
static Val promoted(Builder &b, Operation *op, Vals operands) {
  Type int32 = b.ir().getI32Type();
  Type element = getElementTypeOrSelf(op->getResult(0));
  Type bits = b.ir().getIntegerType(bitsOfLane(element));
  // These never look at the high bits, so what one of them has truncated serves as it was.
  bool ignoresHighBits = isa<AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp, SelectOp>(op);
  for (Val &operand : llvm::drop_begin(operands, isa<SelectOp>(op) ? 1 : 0)) {
    auto truncation = operand.get().getDefiningOp<TruncIOp>();
    if (ignoresHighBits && truncation && bitsOfLane(truncation.getIn().getType()) == 32)
      operand = b.wrap(truncation.getIn());
    else
      operand = convert(
          (operand.isFloat() ? bitcast(operand, bits) : operand).asUnsigned(takesUnsigned(op)),
          int32);
  }
  Type computed = VectorType::get(operands[0].lanes(), isa<CmpIOp>(op) ? element : int32);
  Val result = b.apply(op->getName().getStringRef(), valuesOf(operands), computed, op->getAttrs());
  result = convertBy("trunci", result, bits);
  return element == bits ? result : bitcast(result, element);
}

static Val legalComparison(CmpIOp op, Val lhs, Val rhs) {
  StringRef predicate = stringifyCmpIPredicate(op.getPredicate());
  if (predicate == "eq" || predicate == "slt" || predicate == "sgt")
    return {};
  if (predicate == "ne")
    return ~(lhs == rhs);
  if (takesUnsigned(op)) {
    int64_t sign = llvm::minIntN(bitsOfLane(lhs.type()));
    lhs = lhs ^ sign;
    rhs = rhs ^ sign;
  }
  if (predicate.ends_with("gt") || predicate.ends_with("le"))
    std::swap(lhs, rhs);
  return predicate.ends_with("e") ? ~(lhs < rhs) : lhs < rhs;
}

static Val legalComparison(CmpFOp op, Val lhs, Val rhs) {
  switch (op.getPredicate()) {
  case CmpFPredicate::ONE: return (lhs < rhs) | (rhs < lhs);
  case CmpFPredicate::UEQ: return ~((lhs < rhs) | (rhs < lhs));
  case CmpFPredicate::UNO: return (lhs != lhs) | (rhs != rhs);
  case CmpFPredicate::ORD: return (lhs == lhs) & (rhs == rhs);
  case CmpFPredicate::UGT: return ~(lhs <= rhs);
  case CmpFPredicate::UGE: return ~(lhs < rhs);
  case CmpFPredicate::ULT: return ~(lhs >= rhs);
  case CmpFPredicate::ULE: return ~(lhs > rhs);
  default: return {};
  }
}

/// A quotient of 32-bit integers that is not whole is so far from one that no rounding of a float64
/// gets there. So a constant's reciprocal may even be too large in its last bits.
static Val quotientOfInt32(Val lhs, Val rhs, bool isUnsigned) {
  Type float64 = lhs.builder().ir().getF64Type();
  auto real = [&](Val x) { return convert(x.asUnsigned(isUnsigned), float64); };
  Val divisor = real(rhs);
  APFloat known(0.0);
  Val quotient = matchPattern(divisor.get(), m_ConstantFloat(&known))
                     ? real(lhs) * ((1 + 0x1p-50) / known.convertToDouble())
                     : real(lhs) / divisor;
  return convert(quotient, lhs.elementType(), isUnsigned);
}

static Val legalDivision(Operation *op, Val lhs, Val rhs) {
  bool isUnsigned = takesUnsigned(op);
  bool wantsRemainder = isa<RemSIOp, RemUIOp>(op);
  if (APInt known;
      isUnsigned && matchPattern(rhs.get(), m_ConstantInt(&known)) && known.isPowerOf2())
    return wantsRemainder ? lhs & (rhs - 1) : lhs.asUnsigned() >> known.logBase2();
  auto inInt32 = [&](Val dividend, Val divisor, bool needsAllBits) {
    Val quotient = quotientOfInt32(dividend, divisor, needsAllBits);
    return wantsRemainder ? dividend - quotient * divisor : quotient;
  };
  if (bitsOfLane(lhs.type()) == 32)
    return inInt32(lhs, rhs, isUnsigned);
  int64_t least = isUnsigned ? 0 : -(1 << 30);
  Val isLarge = (((lhs - least) | (rhs - least)) & ~int64_t{INT32_MAX}) != 0;
  return unlessRare(isLarge, op, [&] {
    Type int32 = lhs.builder().ir().getI32Type();
    Val dividend = convert(lhs, int32);
    return convertBy("extsi", inInt32(dividend, convert(rhs, int32), false), lhs.elementType());
  });
}

static Val legalIntegerOp(Builder &b, Operation *op, const Vals &operands) {
  unsigned bits = bitsOfLane(operands.back().type());
  if (bits == 1 && isa<AndIOp, OrIOp, XOrIOp>(op))
    return {};
  if (bits < 32)
    return promoted(b, op, operands);
  if (auto compare = dyn_cast<CmpIOp>(op))
    return legalComparison(compare, operands[0], operands[1]);
  if (isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp>(op))
    return legalDivision(op, operands[0], operands[1]);
  if (isa<MaxUIOp, MinUIOp>(op)) {
    int64_t sign = llvm::minIntN(bits);
    Val lhs = operands[0] ^ sign;
    Val rhs = operands[1] ^ sign;
    return (isa<MaxUIOp>(op) ? max(lhs, rhs) : min(lhs, rhs)) ^ sign;
  }
  bool isLegal = isa<AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp, ShLIOp, ShRSIOp, ShRUIOp,
                     MaxSIOp, MinSIOp>(op);
  return isLegal ? Val() : laneByLane(b, op);
}

static bool isNeverNaN(Value value) {
  if (auto splat = value.getDefiningOp<vector::BroadcastOp>())
    return isNeverNaN(splat.getSource());
  APFloat constant(0.0F);
  return value.getDefiningOp<SIToFPOp>() ||
         (matchPattern(value, m_ConstantFloat(&constant)) && !constant.isNaN());
}

static Val legalFloatOp(Builder &b, Operation *op, const Vals &operands) {
  Val x = operands[0];
  if (auto compare = dyn_cast<CmpFOp>(op))
    return legalComparison(compare, x, operands[1]);
  if (isa<MaxNumFOp, MinNumFOp>(op)) {
    Val bound = operands[1];
    if (x.elementType().isF32() && isNeverNaN(bound.get()))
      return {};
    Val isBeyond = isa<MaxNumFOp>(op) ? x > bound : x < bound;
    return select(isBeyond | (bound != bound), x, bound);
  }
  if (isa<math::RsqrtOp>(op))
    return 1 / sqrt(x);
  bool isLegal =
      isa<AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MaximumFOp, MinimumFOp, math::FmaOp, math::AbsFOp,
          math::SqrtOp, math::FloorOp, math::CeilOp, math::RoundEvenOp>(op);
  return isLegal ? Val() : laneByLane(b, op);
}

static Val legalSelect(Builder &b, Operation *op, const Vals &operands) {
  Val condition = operands[0];
  unsigned bits = bitsOfLane(operands[1].type());
  if (bits == 32)
    return {};
  if (bits == 1)
    return (condition & operands[1]) | (~condition & operands[2]);
  if (condition.lanes() == 0)
    return select(broadcast(condition, operands[1].lanes()), operands[1], operands[2]);
  return bits == 64 ? Val() : promoted(b, op, operands);
}

static Val legalReduction(Builder &b, vector::ReductionOp op) {
  using enum vector::CombiningKind;
  Val lanes = b.wrap(op.getVector());
  Type element = lanes.elementType();
  vector::CombiningKind kind = op.getKind();
  if (element.isInteger(1) && kind != XOR)
    return kind == OR                                                     ? Val()
           : kind == AND || kind == MINUI || kind == MUL || kind == MAXSI ? ~anyLane(~lanes)
                                                                          : anyLane(lanes);
  if (element.isF32() ? kind == ADD || kind == MAXIMUMF : element.isInteger(32) && kind == MAXSI)
    return {};
  SmallVector<Value> values;
  for (int64_t lane = 0; lane < lanes.lanes(); ++lane)
    values.push_back(extractLane(lanes, lane).get());
  for (size_t next = 0; next + 1 < values.size(); next += 2)
    values.push_back(
        vector::makeArithReduction(b.ir(), b.location(), kind, values[next], values[next + 1]));
  return b.wrap(values.back());
}

static bool isVectorOp(Operation *op) {
  auto type =
      op->getNumOperands() > 0 ? dyn_cast<VectorType>(op->getOperands().back().getType()) : nullptr;
  return type && type.getRank() == 1 && op->getNumResults() == 1 &&
         (isa<ArithDialect, math::MathDialect>(op->getDialect()) || isa<vector::ReductionOp>(op));
}

static bool legalize(Operation *op) {
  Builder b(OpBuilder(op), op->getLoc());
  Vals operands = llvm::map_to_vector<4>(op->getOperands(), [&](Value v) { return b.wrap(v); });
  Val legal;
  if (auto reduction = dyn_cast<vector::ReductionOp>(op))
    legal = legalReduction(b, reduction);
  else if (isa<CastOpInterface>(op))
    legal = legalConversion(b, op);
  else if (isa<SelectOp>(op))
    legal = legalSelect(b, op, operands);
  else
    legal = (operands[0].isFloat() ? legalFloatOp : legalIntegerOp)(b, op, operands);
  if (!legal)
    return false;
  op->getResult(0).replaceAllUsesWith(legal.get());
  op->erase();
  return true;
}

void legalizeVectors(Operation *kernel) {
  Block &body = kernel->getRegion(0).front();
  narrowIntegers(kernel);
  for (bool changed = true; std::exchange(changed, false);) {
    eraseDeadOps(body);
    kernel->walk([&](Operation *op) { changed |= isVectorOp(op) && legalize(op); });
  }
}

} // namespace castnn
