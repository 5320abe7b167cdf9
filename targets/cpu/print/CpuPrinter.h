// Prints CPU kernels as C++, with vector operations as calls of the targets' intrinsics.
#pragma once

#include "targets/print/CPrinter.h"

namespace castnn {

class CpuPrinter : public CPrinter {
public:
  explicit CpuPrinter(bool hasBfloat16Instructions)
      : hasBfloat16Instructions(hasBfloat16Instructions) {}

protected:
  void printPrologue(mlir::func::FuncOp kernel, llvm::StringRef symbol) override;
  std::string scalarType(mlir::Type type, bool isUnsigned) override;
  std::string vectorType(mlir::VectorType type) override;
  std::string memoryQualifier(mlir::Value) override { return ""; }
  std::string mathFunction(llvm::StringRef name, mlir::Type type) override;
  Expression bitcastScalar(const Expression &value, mlir::Type from, mlir::Type to) override;
  std::optional<Expression> targetExpression(mlir::Operation *op) override;
  bool printTargetStatement(mlir::Operation *) override { return false; }
  llvm::SmallVector<OpRange> outlinedBlocksOf(mlir::Block &block) override;

private:
  std::optional<Expression> vectorMovement(mlir::Operation *op);
  std::optional<Expression> vectorArithmetic(mlir::Operation *op);
  std::optional<Expression> integerVectors(mlir::Operation *op);
  std::optional<Expression> halfVectors(mlir::Operation *op);
  std::optional<Expression> laneVectors(mlir::Operation *op);
  std::optional<Expression> laneConversion(mlir::Operation *op);
  /// A call of the header's function `name` for vectors of `type`.
  Expression vectorCall(mlir::Type type, const llvm::Twine &name,
                        llvm::ArrayRef<Expression> arguments);

  bool hasBfloat16Instructions;
};

/// The `vm` for what a comparison of vectors of type `compared` gives.
Expression maskOfComparison(const Expression &comparison, mlir::Type compared);

/// A kernel that `usesInt8Dot` is printed as a template, and this is the function that chooses
/// between its two instances; empty for any other kernel.
std::string entryFor(mlir::func::FuncOp kernel, llvm::StringRef symbol, bool mayHaveDot);

} // namespace castnn
