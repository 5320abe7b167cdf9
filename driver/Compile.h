// The whole way from an ONNX file to a bundle.
#pragma once

#include "compiler/import/Import.h"
#include "driver/Pipeline.h"
#include "driver/TargetRegistry.h"
#include "targets/bundle/BundleWriter.h"

namespace castnn {

struct CompileOptions {
  std::string modelPath;
  /// In order of preference; see `createTarget`.
  std::vector<std::string> targets = {"native"};
  /// One for each set of input shapes.
  std::vector<ImportOptions> imports = {ImportOptions()};
  TargetOptions target;
  PipelineOptions pipeline;
  /// Its `precision`, `provenance`, `note` and `progress` follow from the other options.
  BundleOptions bundle;
  /// Prints the IR at this stage to standard output, in place of writing a bundle.
  std::optional<Stage> emitIr;
  bool emitsWeights = false;
  /// Sees each plan's model when it is selected, at which it may change it, and when it is planned.
  std::function<void(Stage stage, mlir::ModuleOp module, const Target &target)> observe;
  Reporter report = reportToStandardError;
};

/// The distinct targets that `options` name. Notes a tuning record that is for none of them.
llvm::Expected<std::vector<std::unique_ptr<Target>>> createTargets(const CompileOptions &options);

/// Imports the model with one set of shapes, and takes it to `stage`. Null after reporting errors.
mlir::OwningOpRef<mlir::ModuleOp> importToStage(const CompileOptions &options,
                                                const ImportOptions &shapes, Stage stage,
                                                const Target &target, CompilerContext &context);

/// A failure has been reported.
mlir::LogicalResult compile(const CompileOptions &options);

} // namespace castnn
