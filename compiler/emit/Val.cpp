// Chooses the `arith` or `math` op for each operator and type.
#include "compiler/emit/Val.h"

#include "compiler/emit/Builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::arith;

namespace castnn {

Type Val::elementType() const { return getElementTypeOrSelf(type()); }

bool Val::isFloat() const { return isa<FloatType>(elementType()); }

int64_t Val::lanes() const {
  auto vector = dyn_cast<VectorType>(type());
  return vector ? vector.getNumElements() : 0;
}

Val Val::named(const Twine &name) const {
  if (!matchPattern(value, m_Constant()))
    Value(value).setLoc(NameLoc::get(StringAttr::get(value.getContext(), name)));
  return *this;
}

Val Val::likeFloat(double constant) const {
  return owner->floating(constant, type()).asUnsigned(unsignedFlag);
}

Val Val::likeInteger(int64_t constant) const {
  return owner->integer(constant, type()).asUnsigned(unsignedFlag);
}

static bool comparesUnsigned(Val value) {
  return value.isUnsigned() || value.elementType().isInteger(1);
}

static Type withElement(Val value, Type element) {
  return value.lanes() ? VectorType::get(value.lanes(), element) : element;
}

namespace {
/// The op for each kind of operand.
struct OpNames {
  StringRef floating;
  StringRef signedInteger;
  StringRef unsignedInteger = signedInteger;
};
} // namespace

static Val elementwise(const OpNames &ops, ArrayRef<Val> operands) {
  int64_t lanes = 0;
  bool isUnsigned = false;
  for (Val operand : operands) {
    lanes = std::max(lanes, operand.lanes());
    isUnsigned |= comparesUnsigned(operand);
  }
  SmallVector<Value, 3> values;
  for (Val operand : operands)
    values.push_back(broadcast(operand, lanes).get());
  StringRef name = operands[0].isFloat() ? ops.floating
                   : isUnsigned          ? ops.unsignedInteger
                                         : ops.signedInteger;
  return operands[0].builder().apply(name, values, values[0].getType()).asUnsigned(isUnsigned);
}

static Val compare(Val lhs, Val rhs, CmpFPredicate floating, CmpIPredicate signedInteger,
                   CmpIPredicate unsignedInteger) {
  Builder &b = lhs.builder();
  Value left = broadcast(lhs, rhs.lanes()).get();
  Value right = broadcast(rhs, lhs.lanes()).get();
  if (lhs.isFloat())
    return b.create<CmpFOp>(floating, left, right);
  bool isUnsigned = comparesUnsigned(lhs) || comparesUnsigned(rhs);
  return b.create<CmpIOp>(isUnsigned ? unsignedInteger : signedInteger, left, right);
}

Val operator+(Val lhs, Val rhs) { return elementwise({"arith.addf", "arith.addi"}, {lhs, rhs}); }
Val operator-(Val lhs, Val rhs) { return elementwise({"arith.subf", "arith.subi"}, {lhs, rhs}); }
Val operator*(Val lhs, Val rhs) { return elementwise({"arith.mulf", "arith.muli"}, {lhs, rhs}); }
Val operator/(Val lhs, Val rhs) {
  return elementwise({"arith.divf", "arith.divsi", "arith.divui"}, {lhs, rhs});
}
Val operator%(Val lhs, Val rhs) {
  return elementwise({"arith.remf", "arith.remsi", "arith.remui"}, {lhs, rhs});
}
Val operator&(Val lhs, Val rhs) { return elementwise({"", "arith.andi"}, {lhs, rhs}); }
Val operator|(Val lhs, Val rhs) { return elementwise({"", "arith.ori"}, {lhs, rhs}); }
Val operator^(Val lhs, Val rhs) { return elementwise({"", "arith.xori"}, {lhs, rhs}); }
Val operator<<(Val lhs, Val rhs) { return elementwise({"", "arith.shli"}, {lhs, rhs}); }
Val operator>>(Val lhs, Val rhs) {
  return elementwise({"", "arith.shrsi", "arith.shrui"}, {lhs, rhs});
}
Val max(Val lhs, Val rhs) {
  return elementwise({"arith.maximumf", "arith.maxsi", "arith.maxui"}, {lhs, rhs});
}
Val min(Val lhs, Val rhs) {
  return elementwise({"arith.minimumf", "arith.minsi", "arith.minui"}, {lhs, rhs});
}
Val pow(Val lhs, Val rhs) { return elementwise({"math.powf", ""}, {lhs, rhs}); }

Val operator==(Val lhs, Val rhs) {
  return compare(lhs, rhs, CmpFPredicate::OEQ, CmpIPredicate::eq, CmpIPredicate::eq);
}
Val operator!=(Val lhs, Val rhs) {
  return compare(lhs, rhs, CmpFPredicate::UNE, CmpIPredicate::ne, CmpIPredicate::ne);
}
Val operator<(Val lhs, Val rhs) {
  return compare(lhs, rhs, CmpFPredicate::OLT, CmpIPredicate::slt, CmpIPredicate::ult);
}
Val operator<=(Val lhs, Val rhs) {
  return compare(lhs, rhs, CmpFPredicate::OLE, CmpIPredicate::sle, CmpIPredicate::ule);
}
Val operator>(Val lhs, Val rhs) { return rhs < lhs; }
Val operator>=(Val lhs, Val rhs) { return rhs <= lhs; }

Val operator-(Val operand) {
  return operand.isFloat() ? elementwise({"arith.negf", ""}, operand) : 0 - operand;
}
Val operator~(Val operand) { return operand ^ -1; }

Val select(Val condition, Val ifTrue, Val ifFalse) {
  int64_t lanes = std::max({condition.lanes(), ifTrue.lanes(), ifFalse.lanes()});
  return condition.builder()
      .create<SelectOp>(condition.get(), broadcast(ifTrue, lanes).get(),
                        broadcast(ifFalse, lanes).get())
      .asUnsigned(ifTrue.isUnsigned() || ifFalse.isUnsigned());
}

Val fma(Val lhs, Val rhs, Val addend) {
  return lhs.isFloat() ? elementwise({"math.fma", ""}, {lhs, rhs, addend}) : lhs * rhs + addend;
}

Val abs(Val operand) {
  if (operand.isFloat())
    return mathOp("absf", operand);
  return comparesUnsigned(operand) ? operand : max(operand, -operand);
}

Val mathOp(StringRef name, Val operand) {
  return operand.builder().apply(("math." + name).str(), operand.get(), operand.type());
}
Val sqrt(Val operand) { return mathOp("sqrt", operand); }
Val exp(Val operand) { return mathOp("exp", operand); }
Val log(Val operand) { return mathOp("log", operand); }
Val tanh(Val operand) { return mathOp("tanh", operand); }
Val erf(Val operand) { return mathOp("erf", operand); }
Val floor(Val operand) { return mathOp("floor", operand); }
Val ceil(Val operand) { return mathOp("ceil", operand); }
Val roundEven(Val operand) { return mathOp("roundeven", operand); }

static StringRef conversionOp(Val operand, Type to, bool toUnsigned) {
  Type from = operand.elementType();
  bool fromUnsigned = comparesUnsigned(operand);
  if (from.isIndex() || to.isIndex())
    return fromUnsigned ? "arith.index_castui" : "arith.index_cast";
  bool widens = from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth();
  if (operand.isFloat() && isa<FloatType>(to))
    return widens ? "arith.extf" : "arith.truncf";
  if (operand.isFloat())
    return toUnsigned ? "arith.fptoui" : "arith.fptosi";
  if (isa<FloatType>(to))
    return fromUnsigned ? "arith.uitofp" : "arith.sitofp";
  if (!widens)
    return "arith.trunci";
  return fromUnsigned ? "arith.extui" : "arith.extsi";
}

Val convert(Val operand, Type element, bool toUnsigned) {
  Builder &b = operand.builder();
  Type from = operand.elementType();
  if (from == element)
    return operand.asUnsigned(toUnsigned);
  if (element.isInteger(1))
    return operand != 0;
  bool toFloat = isa<FloatType>(element);
  if ((from.isIndex() && toFloat) || (operand.isFloat() && element.isIndex()))
    return convert(convert(operand, b.ir().getI64Type()), element);
  // Floats of one width, such as f16 and bf16, convert through a wider one.
  if (operand.isFloat() && toFloat &&
      from.getIntOrFloatBitWidth() == element.getIntOrFloatBitWidth())
    return convert(convert(operand, b.ir().getF32Type()), element);
  return b
      .apply(conversionOp(operand, element, toUnsigned), operand.get(),
             withElement(operand, element))
      .asUnsigned(toUnsigned);
}

Val bitcast(Val operand, Type element) {
  return operand.builder().apply("arith.bitcast", operand.get(), withElement(operand, element));
}

Val broadcast(Val operand, int64_t lanes) {
  if (lanes == 0 || operand.lanes() != 0)
    return operand;
  return operand.builder()
      .create<vector::BroadcastOp>(VectorType::get(lanes, operand.type()), operand.get())
      .asUnsigned(operand.isUnsigned());
}

} // namespace castnn
