// Prints a kernel in a language of the C family. A subclass gives one language's syntax.
#pragma once

#include "targets/print/Expression.h"
#include "targets/print/Variables.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <optional>

namespace castnn {

class CPrinter {
public:
  virtual ~CPrinter() = default;

  /// Fails, with a diagnostic, on an operation that the language cannot express.
  mlir::FailureOr<std::string> print(mlir::func::FuncOp kernel, llvm::StringRef symbol);

protected:
  using OpRange = llvm::iterator_range<mlir::Block::iterator>;

  /// Prints up to the kernel's opening brace, and any lines that give its arguments their names.
  virtual void printPrologue(mlir::func::FuncOp kernel, llvm::StringRef symbol) = 0;
  /// The type of a scalar in a variable. A 16-bit float is held as its bits.
  virtual std::string scalarType(mlir::Type type, bool isUnsigned) = 0;
  virtual std::string vectorType(mlir::VectorType type) = 0;
  /// What stands before a pointer's or an array's element type, such as an address space.
  virtual std::string memoryQualifier(mlir::Value pointer) = 0;
  /// The name of a function of C's <math.h>, given without suffix, for operands of `type`.
  virtual std::string mathFunction(llvm::StringRef name, mlir::Type type) = 0;
  virtual Expression bitcastScalar(const Expression &value, mlir::Type from, mlir::Type to) = 0;
  /// Are asked first about every operation; those on vectors are theirs alone. Besides these, a
  /// language supplies `castnn_max`, `castnn_min` (which keep NaN), `castnn_from_f16`,
  /// `castnn_to_f16`, `castnn_from_bf16` and `castnn_to_bf16`.
  virtual std::optional<Expression> targetExpression(mlir::Operation *op) = 0;
  virtual bool printTargetStatement(mlir::Operation *op) = 0;
  /// Cuts `block` into runs of operations, each printed between CASTNN_BEGIN_OUTLINED and
  /// CASTNN_END_OUTLINED; or into none.
  virtual llvm::SmallVector<OpRange> outlinedBlocksOf(mlir::Block & /*block*/) { return {}; }

  /// Adds a line. One that ends in an opening brace indents those up to the closing one.
  void line(const llvm::Twine &text);
  /// A variable's name, or the expression that stands in its place.
  Expression expressionOf(mlir::Value value);
  llvm::SmallVector<Expression> expressionsOf(mlir::ValueRange values);
  /// `base + index`.
  Expression addressOf(mlir::Value base, mlir::Value index);
  Expression literal(mlir::TypedAttr value);
  /// Gives `value` its variable, and returns the declaration: type and name. For one that was
  /// declared ahead of its outlined block, that is the name alone.
  std::string declare(mlir::Value value, bool isConst = false);
  /// The type of an element in memory, where a bool is a byte.
  std::string storageType(mlir::Type element);
  std::string pointerType(mlir::Value pointer);

  /// These two also suit vectors, in a language whose operators take them.
  std::optional<Expression> floatArithmetic(mlir::Operation *op);
  std::optional<Expression> comparison(mlir::Operation *op);

private:
  // Statements: CPrinter.cpp
  void printBlock(mlir::Block &block);
  void printStatements(OpRange ops);
  void printOutlinedBlock(OpRange ops);
  void printStatement(mlir::Operation *op);
  /// Declares the variable or the array of `value`, unless that is done, and gives it no value.
  void printDeclaration(mlir::Value value);
  void printFor(mlir::Operation *op);
  void printIf(mlir::Operation *op);
  void printWhile(mlir::Operation *op);
  /// Starts the variable of `carried` with the value `initial`.
  void startVariable(mlir::Value carried, mlir::Value initial);
  /// Assigns all `sources` to `targets` at once.
  void assignAll(mlir::ValueRange targets, mlir::ValueRange sources);
  std::string typeOf(mlir::Value value);
  Expression expressionOfOp(mlir::Operation *op);

  // Scalar expressions: ScalarExpressions.cpp
  std::optional<Expression> scalarExpression(mlir::Operation *op);
  std::optional<Expression> integerArithmetic(mlir::Operation *op);
  std::optional<Expression> conversion(mlir::Operation *op);
  Expression asUnsigned(mlir::Value value);
  Expression castTo(mlir::Type type, const Expression &value);

  std::optional<Variables> variables;
  llvm::DenseSet<mlir::Value> declaredAhead;
  std::string text;
  size_t depth = 0;
  bool failed = false;
};

} // namespace castnn
