// Where data symbols get their values. An op names them in attributes, so unlike with its operands,
// MLIR does not see to it that they come first.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace castnn::graph {

inline bool bindsSymbols(mlir::Operation *op) { return llvm::isa<BindOp, DrawOp>(op); }

class Bindings {
public:
  /// Those within `scope`.
  explicit Bindings(mlir::Operation *scope);

  /// Whether each run that reaches `op` has given `symbol` its value before.
  bool isBoundAt(unsigned symbol, mlir::Operation *op) const;
  /// Whether `op`, or any op within it, names one of these symbols.
  bool areNamedBy(mlir::Operation *op) const;
  /// A box around `box` that names only the symbols which are bound at `op`.
  Box knownAt(mlir::Operation *op, const Box &box) const;

private:
  llvm::DenseMap<unsigned, mlir::Operation *> binders;
};

/// Checks that each data symbol is bound once, and before any op or output names it.
mlir::LogicalResult verifyBindings(mlir::Operation *model);

} // namespace castnn::graph
