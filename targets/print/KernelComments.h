// The comment above each printed kernel, which says what it computes for the model.
#pragma once

#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace castnn {

class KernelComments {
public:
  explicit KernelComments(mlir::ModuleOp module);

  /// Whole lines: the shapes, algorithm and ONNX nodes of each operation that launches `kernel`.
  std::string on(mlir::func::FuncOp kernel) const { return comments.lookup(kernel.getName()); }

private:
  llvm::StringMap<std::string> comments;
};

} // namespace castnn
