// How the C-family printer writes scalar operations, with no undefined behaviour on overflow.
#include "targets/print/CPrinter.h"

#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

#include <charconv>

using namespace mlir;
using namespace mlir::arith;

namespace castnn {

using Binding = Expression::Binding;

/// These are held as their bits, so C can only move them.
static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

static Expression number(std::string text) {
  Binding binding = text.starts_with('-') ? Binding::Prefix : Binding::Primary;
  return {std::move(text), binding};
}

/// The shortest decimal text that reads back as `value`.
template <typename Float>
static std::string decimal(Float value) {
  std::array<char, 32> buffer{};
  std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

Expression CPrinter::literal(TypedAttr value) {
  Type type = value.getType();
  if (auto real = dyn_cast<FloatAttr>(value)) {
    APFloat x = real.getValue();
    if (isHalf(type))
      return castTo(type, number("0x" + llvm::utohexstr(x.bitcastToAPInt().getZExtValue())));
    if (x.isFinite())
      return number(type.isF32() ? decimal(x.convertToFloat()) + "f"
                                 : decimal(x.convertToDouble()));
    Expression special = number(x.isNaN() ? "NAN" : x.isNegative() ? "-INFINITY" : "INFINITY");
    return type.isF32() ? special : castTo(type, special);
  }
  APInt bits = cast<IntegerAttr>(value).getValue();
  if (type.isInteger(1))
    return {bits.isZero() ? "false" : "true"};
  // C has no literal for the least value, only for its negation.
  Expression integer = bits.isMinSignedValue()
                           ? infix(number(std::to_string(bits.getSExtValue() + 1)), "-", {"1"})
                           : number(std::to_string(bits.getSExtValue()));
  return type.isIndex() || type.isInteger(32) ? integer : castTo(type, integer);
}

Expression CPrinter::castTo(Type type, const Expression &value) {
  return cCast(scalarType(type, /*isUnsigned=*/false), value);
}

Expression CPrinter::asUnsigned(Value value) {
  APInt known;
  bool isSmallIndex =
      value.getType().isIndex() && matchPattern(value, m_ConstantInt(&known)) && known.isIntN(31);
  if (isSmallIndex || value.getType().isInteger(1))
    return expressionOf(value);
  return cCast(scalarType(value.getType(), /*isUnsigned=*/true), expressionOf(value));
}

std::optional<Expression> CPrinter::floatArithmetic(Operation *op) {
  StringRef name = op->getName().stripDialect();
  Type type = op->getResult(0).getType();
  SmallVector<Expression> operands = expressionsOf(op->getOperands());
  StringRef symbol = llvm::StringSwitch<StringRef>(name)
                         .Case("addf", "+")
                         .Case("subf", "-")
                         .Case("mulf", "*")
                         .Case("divf", "/")
                         .Default("");
  if (!symbol.empty())
    return infix(operands[0], symbol, operands[1]);
  if (isa<NegFOp>(op))
    return prefix("-", operands[0]);
  if (isa<MaximumFOp, MinimumFOp>(op))
    return call("castnn_" + name.take_front(3), operands);
  if (isa<math::FmaOp>(op))
    return infix(infix(operands[0], "*", operands[1]), "+", operands[2]);
  if (isa<math::RsqrtOp>(op))
    return infix({"1"}, "/", call(mathFunction("sqrt", type), operands));
  StringRef function = llvm::StringSwitch<StringRef>(name)
                           .Case("absf", "fabs")
                           .Case("powf", "pow")
                           .Case("remf", "fmod")
                           .Case("maxnumf", "fmax")
                           .Case("minnumf", "fmin")
                           .Case("roundeven", "rint")
                           .Default(isa<math::MathDialect>(op->getDialect()) ? name : "");
  if (function.empty())
    return std::nullopt;
  return call(mathFunction(function, type), operands);
}

std::optional<Expression> CPrinter::integerArithmetic(Operation *op) {
  if (op->getNumOperands() != 2)
    return std::nullopt;
  Value lhs = op->getOperand(0);
  Value rhs = op->getOperand(1);
  Type type = lhs.getType();
  StringRef name = op->getName().stripDialect();
  bool isUnsigned = name.ends_with("ui");
  auto operand = [&](Value value) { return isUnsigned ? asUnsigned(value) : expressionOf(value); };

  if (isa<MaxSIOp, MaxUIOp, MinSIOp, MinUIOp>(op)) {
    auto typed = [&](Value value) {
      bool isExact = !isUnsigned && !matchPattern(value, m_Constant());
      return isExact ? expressionOf(value)
                     : cCast(scalarType(type, isUnsigned), expressionOf(value));
    };
    Expression extreme = call("castnn_" + name.take_front(3), {typed(lhs), typed(rhs)});
    return isUnsigned ? castTo(type, extreme) : extreme;
  }
  StringRef symbol = llvm::StringSwitch<StringRef>(name)
                         .Case("addi", "+")
                         .Case("subi", "-")
                         .Case("muli", "*")
                         .Cases({"divsi", "divui"}, "/")
                         .Cases({"remsi", "remui"}, "%")
                         .Case("andi", "&")
                         .Case("ori", "|")
                         .Case("xori", "^")
                         .Case("shli", "<<")
                         .Cases({"shrsi", "shrui"}, ">>")
                         .Default("");
  if (symbol.empty())
    return std::nullopt;
  if (type.isInteger(1)) {
    if (isa<XOrIOp>(op) && matchPattern(rhs, m_One()))
      return prefix("!", expressionOf(lhs));
    return infix(expressionOf(lhs),
                 isa<AndIOp, MulIOp>(op) ? "&&"
                 : isa<OrIOp>(op)        ? "||"
                                         : "!=",
                 expressionOf(rhs));
  }
  if (APInt known; type.isIndex() && isa<AddIOp>(op) && matchPattern(rhs, m_ConstantInt(&known)) &&
                   known.isNegative())
    return infix(expressionOf(lhs), "-", {std::to_string(-known.getSExtValue())});
  if (!type.isIndex() && isa<AddIOp, SubIOp, MulIOp, ShLIOp>(op)) {
    // Unsigned arithmetic wraps, provided that the operands are too wide to be promoted to int.
    Type wide = IntegerType::get(op->getContext(), std::max(32U, type.getIntOrFloatBitWidth()));
    std::string wrapping = scalarType(wide, /*isUnsigned=*/true);
    return castTo(type, infix(cCast(wrapping, expressionOf(lhs)), symbol,
                              cCast(wrapping, expressionOf(rhs))));
  }
  Expression result = infix(operand(lhs), symbol, operand(rhs));
  return isUnsigned || !type.isIndex() ? castTo(type, result) : result;
}

std::optional<Expression> CPrinter::comparison(Operation *op) {
  auto symbolOf = [](StringRef relation) {
    return llvm::StringSwitch<StringRef>(relation)
        .Case("eq", "==")
        .Case("ne", "!=")
        .Case("lt", "<")
        .Case("le", "<=")
        .Case("gt", ">")
        .Case("ge", ">=")
        .Default("");
  };
  if (auto compare = dyn_cast<CmpIOp>(op)) {
    StringRef predicate = stringifyCmpIPredicate(compare.getPredicate());
    auto operand = [&](Value value) {
      return predicate.starts_with("u") ? asUnsigned(value) : expressionOf(value);
    };
    return infix(operand(compare.getLhs()), symbolOf(predicate.take_back(2)),
                 operand(compare.getRhs()));
  }
  auto compare = cast<CmpFOp>(op);
  if (isHalf(getElementTypeOrSelf(compare.getLhs())))
    return std::nullopt;
  Expression lhs = expressionOf(compare.getLhs());
  Expression rhs = expressionOf(compare.getRhs());
  // C has five ordered relations and unordered inequality; the rest are their negations.
  auto direct = [&](CmpFPredicate predicate) -> std::optional<Expression> {
    StringRef name = stringifyCmpFPredicate(predicate);
    if (predicate == CmpFPredicate::ONE)
      return infix(infix(lhs, "<", rhs), "||", infix(lhs, ">", rhs));
    if (predicate == CmpFPredicate::UNO)
      return infix(call("isnan", lhs), "||", call("isnan", rhs));
    if (predicate == CmpFPredicate::UNE || (name.starts_with("o") && name != "ord"))
      return infix(lhs, symbolOf(name.take_back(2)), rhs);
    return std::nullopt;
  };
  if (std::optional<Expression> result = direct(compare.getPredicate()))
    return result;
  using enum CmpFPredicate;
  static constexpr std::pair<CmpFPredicate, CmpFPredicate> negations[] = {
      {ORD, UNO}, {UEQ, ONE}, {UGT, OLE}, {UGE, OLT}, {ULT, OGE}, {ULE, OGT}};
  for (auto [predicate, opposite] : negations)
    if (predicate == compare.getPredicate())
      return prefix("!", *direct(opposite));
  return std::nullopt;
}

std::optional<Expression> CPrinter::conversion(Operation *op) {
  Value operand = op->getOperand(0);
  Type from = operand.getType();
  Type to = op->getResult(0).getType();

  auto halfName = [](Type type) { return type.isF16() ? "f16" : "bf16"; };
  if (isa<BitcastOp>(op))
    return isHalf(from) || isHalf(to) ? castTo(to, expressionOf(operand))
                                      : bitcastScalar(expressionOf(operand), from, to);

  Expression value =
      isa<ExtUIOp, UIToFPOp, IndexCastUIOp>(op) ? asUnsigned(operand) : expressionOf(operand);
  if (from.isInteger(1) && isa<ExtSIOp, SIToFPOp, IndexCastOp>(op))
    value = prefix("-", cCast("int", value));
  if (isHalf(from))
    value = call(Twine("castnn_from_") + halfName(from), value);
  if (isHalf(to))
    return call(Twine("castnn_to_") + halfName(to), from.isF32() ? value : cCast("float", value));
  if (to.isInteger(1))
    return infix(infix(cCast("int", value), "&", {"1"}), "!=", {"0"});
  return castTo(to, isa<FPToUIOp>(op) ? cCast(scalarType(to, /*isUnsigned=*/true), value) : value);
}

std::optional<Expression> CPrinter::scalarExpression(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return literal(constant.getValue());
  if (auto load = dyn_cast<memref::LoadOp>(op)) {
    Expression element = postfix(expressionOf(load.getMemRef()),
                                 "[" + expressionOf(load.getIndices()[0]).text + "]");
    return load.getType().isInteger(1) ? infix(element, "!=", {"0"}) : element;
  }
  if (auto offset = dyn_cast<kernel::OffsetOp>(op))
    return addressOf(offset.getBase(), offset.getElements());
  if (!isa<ArithDialect, math::MathDialect>(op->getDialect()) || op->getNumResults() != 1)
    return std::nullopt;
  Type type = op->getResult(0).getType();
  if (auto choice = dyn_cast<SelectOp>(op)) {
    Expression chosen =
        conditional(expressionOf(choice.getCondition()), expressionOf(choice.getTrueValue()),
                    expressionOf(choice.getFalseValue()));
    // Between two literals, C would choose an int.
    return type.isIndex() ? castTo(type, chosen) : chosen;
  }
  if (isa<CmpIOp, CmpFOp>(op))
    return comparison(op);
  if (isa<CastOpInterface>(op))
    return conversion(op);
  if (type.isF32() || type.isF64())
    return floatArithmetic(op);
  return type.isIntOrIndex() ? integerArithmetic(op) : std::nullopt;
}

} // namespace castnn
