// Collects the kernels of a module and the steps that launch them.
#pragma once

#include "compiler/generate/OpWorkspace.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"

#include <unordered_map>

namespace castnn {

class PlanBuilder {
public:
  /// Kernels go in front of `plan`, and steps at the end of it.
  explicit PlanBuilder(mlir::Operation *plan);

  /// Where the next step goes.
  mlir::OpBuilder &steps() { return stepBuilder; }
  OpWorkspace &opWorkspace() { return workspace; }

  /// Takes a finished kernel and gives it a unique name, or erases it and gives its earlier twin.
  mlir::func::FuncOp adopt(mlir::func::FuncOp kernel);

private:
  mlir::Operation *plan;
  mlir::OpBuilder stepBuilder;
  OpWorkspace workspace;
  std::unordered_multimap<size_t, mlir::func::FuncOp> kernelsByHash;
};

} // namespace castnn
