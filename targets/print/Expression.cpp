#include "targets/print/Expression.h"

#include "llvm/ADT/STLExtras.h"

namespace castnn {

using Binding = Expression::Binding;

static std::string operandText(const Expression &operand, Binding needed) {
  return operand.binding >= needed ? operand.text : "(" + operand.text + ")";
}

Expression infix(const Expression &lhs, llvm::StringRef symbol, const Expression &rhs) {
  Binding binding = Binding::Loose;
  Binding left = Binding::Prefix;
  Binding right = Binding::Prefix;
  if (symbol == "*" || symbol == "/" || symbol == "%") {
    binding = left = Binding::Product;
  } else if (symbol == "+" || symbol == "-") {
    binding = left = Binding::Sum;
    right = Binding::Product;
  } else if (llvm::is_contained({"<", "<=", ">", ">=", "==", "!="}, symbol)) {
    left = right = Binding::Sum;
  }
  return {operandText(lhs, left) + " " + symbol.str() + " " + operandText(rhs, right), binding};
}

Expression prefix(const llvm::Twine &symbol, const Expression &operand) {
  return {symbol.str() + operandText(operand, Binding::Primary), Binding::Prefix};
}

Expression cCast(const llvm::Twine &type, const Expression &operand) {
  return {"(" + type.str() + ")" + operandText(operand, Binding::Prefix), Binding::Prefix};
}

Expression call(const llvm::Twine &function, llvm::ArrayRef<Expression> arguments) {
  std::string text = function.str() + "(";
  for (auto [number, argument] : llvm::enumerate(arguments))
    text += (number ? ", " : "") + argument.text;
  return {text + ")"};
}

Expression postfix(const Expression &operand, const llvm::Twine &suffix) {
  return {operandText(operand, Binding::Primary) + suffix.str()};
}

Expression conditional(const Expression &condition, const Expression &ifTrue,
                       const Expression &ifFalse) {
  return {operandText(condition, Binding::Prefix) + " ? " + operandText(ifTrue, Binding::Sum) +
              " : " + operandText(ifFalse, Binding::Sum),
          Binding::Loose};
}

} // namespace castnn
