// Runs a model in the compiler's own evaluator: as imported, with no fusion and no generated code.
#pragma once

#include "compiler/evaluate/Evaluator.h"
#include "compiler/import/Import.h"
#include "compiler/import/onnx/TensorData.h"
#include "driver/Pipeline.h"
#include "tools/castnn/execute/Composites.h"
#include "tools/castnn/verify/Roughen.h"

namespace castnn::cli {

/// By name, as in a manifest.
using NamedTensors = std::map<std::string, onnx::TensorData>;
llvm::Expected<onnx::TensorData> inputNamed(const NamedTensors &inputs, llvm::StringRef name);

/// Whether the data alone ends one of the model's loops, so that made-up inputs may never do so.
bool hasUnboundedLoop(llvm::StringRef path, const ImportOptions &options);

/// Imports a model for the evaluator, and owns the results.
class ReferenceImporter {
public:
  explicit ReferenceImporter(llvm::StringRef path);
  llvm::Expected<mlir::func::FuncOp> import(const ImportOptions &options, Roughening roughening);

private:
  std::string problems;
  CompilerContext context;
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;
};

/// The results that are no states of a decoder.
std::vector<onnx::TensorData> collectOutputs(mlir::func::FuncOp model,
                                             llvm::ArrayRef<ModelOutput> results);

/// `inputs` may hold more than the model needs.
llvm::Expected<std::vector<Composite>> evaluateModel(llvm::StringRef path,
                                                     const ImportOptions &options,
                                                     const NamedTensors &inputs,
                                                     Roughening roughening = {});

} // namespace castnn::cli
