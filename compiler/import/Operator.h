// The table of operators. Each file in operators/ holds the rows of one family, and
// Operator.cpp lists the families.
#pragma once

#include "compiler/import/Node.h"
#include "compiler/import/onnx/Versions.h"

namespace castnn::onnx {

struct Operator {
  /// With its domain, if that is not the default: "com.microsoft.Gelu".
  llvm::StringLiteral name;
  /// The row serves from this opset until the next row of the same name. The first row also serves
  /// older opsets.
  int64_t since;
  /// A letter for each operand. Those with the same capital have one type.
  ///
  ///     T t  any tensor      F f  floats      I i  integers    S  a sequence
  ///     N n  not bools       B    bools       K k  integers or bools
  ///     ?    anything        |    the rest are optional        *  the last may repeat
  llvm::StringLiteral signature;
  /// The names that a node may give, with spaces between; those that change no result too.
  llvm::StringLiteral attributes;
  Expected<Results> (*import)(Node &);
  /// For the manual: what the operator cannot do, or needs to know at compile time.
  llvm::StringLiteral limits = "";
};

/// Null if there is none of that name.
const Operator *findOperator(StringRef name, int64_t opset);

/// Fails for an attribute that the row does not list, since ignoring it could give a wrong result.
Error checkAttributeNames(const Operator &row, const GraphNode &node);

/// Checks the operands against the row, and builds the node.
Expected<Results> applyOperator(const Operator &row, Node &node);

} // namespace castnn::onnx
