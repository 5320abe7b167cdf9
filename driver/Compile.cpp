// Takes each set of shapes through the stages for each target, and writes the bundle.
#include "driver/Compile.h"

#include "driver/Provenance.h"
#include "targets/common/PlanSet.h"
#include "targets/tuning/TuningRecord.h"

#include "llvm/Support/FormatVariadic.h"

#include <future>

using namespace mlir;

namespace castnn {

llvm::Expected<std::vector<std::unique_ptr<Target>>> createTargets(const CompileOptions &options) {
  std::vector<std::unique_ptr<Target>> targets;
  auto includes = [&](StringRef name) {
    return llvm::any_of(targets, [&](auto &target) { return target->name() == name; });
  };
  for (const std::string &name : options.targets) {
    llvm::Expected<std::unique_ptr<Target>> target = createTarget(name, options.target);
    if (!target)
      return target.takeError();
    if (!includes((*target)->name())) // "native" may be one of the others.
      targets.push_back(std::move(*target));
  }

  if (const std::string &path = options.target.tuningRecord; !path.empty()) {
    llvm::Expected<TuningRecord> record = loadTuningRecord(path);
    if (!record)
      return record.takeError();
    if (!includes(record->target))
      options.report(Message::Note, path + " is not used: it is for --target " + record->target);
  }
  return targets;
}

OwningOpRef<ModuleOp> importToStage(const CompileOptions &options, const ImportOptions &shapes,
                                    Stage stage, const Target &target, CompilerContext &context) {
  OwningOpRef<ModuleOp> module = importModel(options.modelPath, shapes, context);
  if (!module)
    return nullptr;
  if (options.target.optimizeSize)
    module->getOperation()->setAttr(graph::smallWeightsAttrName, UnitAttr::get(&context));
  if (failed(runStages(*module, Stage::Imported, stage, target, options.pipeline)))
    return nullptr;
  return module;
}

static LogicalResult runObservedStages(ModuleOp module, Stage from, Stage to, const Target &target,
                                       const CompileOptions &options) {
  for (Stage stage : {Stage::Selected, Stage::Planned}) {
    if (!options.observe || stage > to)
      break;
    if (failed(runStages(module, std::exchange(from, stage), stage, target, options.pipeline)))
      return failure();
    options.observe(stage, module, target);
  }
  return runStages(module, from, to, target, options.pipeline);
}

/// Such as ", plan 2 of 6", unless there is only one.
static std::string countOf(StringRef noun, size_t index, size_t total) {
  return total == 1 ? "" : llvm::formatv(", {0} {1} of {2}", noun, index + 1, total).str();
}

LogicalResult compile(const CompileOptions &options) {
  auto report = [&](llvm::Error error) {
    if (!error)
      return success();
    options.report(Message::Error, toString(std::move(error)));
    return failure();
  };
  std::vector<std::unique_ptr<Target>> targets;
  if (failed(report(createTargets(options).moveInto(targets))))
    return failure();

  // Hashing a large model takes as long as generating its kernels.
  std::future<std::vector<std::string>> provenance =
      std::async(options.emitIr ? std::launch::deferred : std::launch::async, describeProvenance,
                 std::cref(options));
  CompilerContext context(options.modelPath, options.report);
  options.report(Message::Progress, "Importing and optimising");
  Stage last = options.emitIr.value_or(Stage::Kernels);
  Stage shared = std::min(last, Stage::Optimized);
  // What no target changes is done once for each set of shapes. With --precision it is done for
  // each plan, since a graph that is kept would hold twice the memory of the packed weights.
  std::vector<OwningOpRef<ModuleOp>> graphs;
  if (options.target.precision == Precision::Fp32) {
    for (auto [variant, shapes] : llvm::enumerate(options.imports)) {
      if (options.imports.size() > 1)
        options.report(Message::Progress,
                       "Importing and optimising" +
                           countOf("set of shapes", variant, options.imports.size()));
      graphs.push_back(importToStage(options, shapes, shared, *targets.front(), context));
      if (!graphs.back())
        return failure();
    }
  }

  PlanSet plans;
  for (const std::unique_ptr<Target> &target : targets) {
    for (auto [variant, shapes] : llvm::enumerate(options.imports)) {
      OwningOpRef<ModuleOp> module = graphs.empty()
                                         ? importToStage(options, shapes, shared, *target, context)
                                         : OwningOpRef<ModuleOp>(graphs[variant]->clone());
      if (!module)
        return failure();
      options.report(Message::Progress, "Generating kernels for " + target->name().str() +
                                            countOf("plan", plans.plans().size(),
                                                    targets.size() * options.imports.size()));
      if (failed(runObservedStages(*module, shared, last, *target, options)))
        return failure();
      std::string prefix =
          options.bundle.name + "_plan" + std::to_string(plans.plans().size()) + "_";
      if (options.emitIr)
        printIr(*module, llvm::outs(), options.emitsWeights);
      else if (failed(plans.add(*module, *target, prefix)))
        return failure();
    }
  }
  if (options.emitIr)
    return success();

  options.report(Message::Progress, "Writing the bundle");
  BundleOptions bundle = options.bundle;
  bundle.precision = options.target.precision;
  bundle.provenance = provenance.get();
  bundle.note = std::bind_front(options.report, Message::Note);
  bundle.progress = std::bind_front(options.report, Message::Progress);
  return report(writeBundle(bundle, plans.plans(), plans.weights()));
}

} // namespace castnn
