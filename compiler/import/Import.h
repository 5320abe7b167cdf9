// Turns an ONNX file into a module that holds one function, `@model`, in the graph dialect.
#pragma once

#include "compiler/import/onnx/ImportOptions.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace castnn {

/// Reads a `.onnx` or `.onnxtxt` file, and loads the dialects that it needs into `context`. Gives
/// null after reporting errors. Each diagnostic's text is complete: it names the file and the node,
/// and has no location to print. What the user should know but need not fix is a remark.
mlir::OwningOpRef<mlir::ModuleOp> importModel(llvm::StringRef path, const ImportOptions &options,
                                              mlir::MLIRContext &context);

/// The supported operators as a Markdown table, for `docs/operators.md`.
std::string operatorTable();

} // namespace castnn
