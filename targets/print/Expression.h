// The text of C expressions, with parentheses where they are needed or compilers ask for them.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Twine.h"

#include <string>

namespace castnn {

struct Expression {
  /// How tightly the outermost operator binds. Anything looser than a sum is always put in
  /// parentheses when it is an operand.
  enum class Binding : uint8_t { Loose, Sum, Product, Prefix, Primary };

  std::string text;
  Binding binding = Binding::Primary;
};

Expression infix(const Expression &lhs, llvm::StringRef symbol, const Expression &rhs);
Expression prefix(const llvm::Twine &symbol, const Expression &operand);
Expression cCast(const llvm::Twine &type, const Expression &operand);
Expression call(const llvm::Twine &function, llvm::ArrayRef<Expression> arguments);
/// `operand` followed by a subscript or a member.
Expression postfix(const Expression &operand, const llvm::Twine &suffix);
Expression conditional(const Expression &condition, const Expression &ifTrue,
                       const Expression &ifFalse);

} // namespace castnn
