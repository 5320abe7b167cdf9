#include "tools/pipeline/Compile.h"

#include "targets/PlanSet.h"

using namespace mlir;

namespace castnn {

static LogicalResult report(llvm::Error error) {
  if (!error)
    return success();
  llvm::errs() << "error: " << toString(std::move(error)) << "\n";
  return failure();
}

LogicalResult compile(const CompileOptions &options) {
  std::vector<std::unique_ptr<Target>> targets;
  for (const std::string &name : options.targets)
    if (failed(report(createTarget(name, options.target).moveInto(targets.emplace_back()))))
      return failure();

  // What no target changes is done once for each set of shapes.
  CompilerContext context(options.modelPath);
  Stage last = options.emitIr.value_or(Stage::Kernels);
  Stage shared = std::min(last, Stage::Optimized);
  std::vector<OwningOpRef<ModuleOp>> graphs;
  for (const ImportOptions &import : options.imports) {
    graphs.push_back(importModel(options.modelPath, import, context));
    if (!graphs.back() || failed(runStages(*graphs.back(), Stage::Imported, shared,
                                           *targets.front(), options.optimize)))
      return failure();
  }

  PlanSet plans;
  for (const std::unique_ptr<Target> &target : targets) {
    for (OwningOpRef<ModuleOp> &graph : graphs) {
      OwningOpRef<ModuleOp> module = graph->clone();
      if (failed(runStages(*module, shared, last, *target, options.optimize)))
        return failure();
      std::string prefix =
          options.bundle.name + "_plan" + std::to_string(plans.plans().size()) + "_";
      if (options.emitIr)
        printIr(*module, llvm::outs());
      else if (failed(plans.add(*module, *target, prefix)))
        return failure();
    }
  }
  return options.emitIr ? success()
                        : report(writeBundle(options.bundle, plans.plans(), plans.weights()));
}

} // namespace castnn
