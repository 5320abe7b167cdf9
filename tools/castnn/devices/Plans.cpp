// Runs the pipeline, and keeps what would go to the bundle writer.
#include "tools/castnn/devices/Plans.h"

#include "targets/PlanSet.h"
#include "tools/castnn/Terminal.h"

namespace castnn::cli {

llvm::Expected<Plans> compileToPlans(const CompileOptions &options, const Target &target) {
  showProgress("compiling " + options.modelPath);
  CompilerContext context(options.modelPath, options.report);
  PlanSet set;
  for (const ImportOptions &import : options.imports) {
    const mlir::OwningOpRef<mlir::ModuleOp> module =
        importModel(options.modelPath, import, context);
    if (!module ||
        failed(runStages(*module, Stage::Imported, Stage::Kernels, target, options.optimize)) ||
        failed(set.add(*module, target, "")))
      return alreadyReported();
  }
  Plans result{set.plans()};
  result.weights.reserve(set.weights().size());
  llvm::raw_string_ostream out(result.weights);
  set.weights().write(out);
  return result;
}

} // namespace castnn::cli
