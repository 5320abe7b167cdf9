// Takes each model and set of shapes through the stages for each target, and writes the bundle.
#include "driver/Compile.h"

#include "compiler/support/Errors.h"
#include "driver/NativeTarget.h"
#include "driver/Phases.h"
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
  TargetOptions shared = options.target;
  for (const NamedModel &model : options.models())
    shared.plansPerModel = std::max<int64_t>(shared.plansPerModel, std::ssize(model.imports) *
                                                                       std::ssize(options.targets));
  for (const std::string &name : options.targets) {
    llvm::Expected<std::unique_ptr<Target>> target =
        createTarget(name == "native" && nativeMeansAmx(options) ? "x86-amx" : name, shared);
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

llvm::Expected<std::vector<NamedModel>> modelsInPhases(const CompileOptions &options) {
  std::vector<NamedModel> models = options.models();
  auto isDecoder = [](const NamedModel &model) {
    return model.imports.front().decoder.has_value();
  };
  if (llvm::none_of(models, isDecoder))
    return models;
  for (NamedModel &model : models)
    model.imports = TRY(withPhases(model.path, model.imports));
  if (llvm::any_of(models, isDecoder))
    return models;
  return makeError("{0}--kv-cache needs a decoder, and no input called past_key_values.* goes with "
                   "an output called present.*; pair other names with --state, as in "
                   "--state 'past_*=new_*', or export the model with its past keys and values",
                   models.size() == 1 ? models.front().path + ": " : "");
}

OwningOpRef<ModuleOp> importToStage(const CompileOptions &options, const ImportOptions &shapes,
                                    Stage stage, const Target &target, CompilerContext &context) {
  OwningOpRef<ModuleOp> module = importModel(context.modelPath, shapes, context);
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

namespace {

/// What becomes one plan for each target.
struct PlanSource {
  const NamedModel &model;
  const ImportOptions &shapes;
  /// Its optimised graph, while a later target needs that.
  OwningOpRef<ModuleOp> graph;
};

class PlanCompiler {
public:
  explicit PlanCompiler(const CompileOptions &options)
      : options(options), context(options.modelPath, options.report) {}

  LogicalResult run(ArrayRef<NamedModel> models, ArrayRef<std::unique_ptr<Target>> targets) {
    std::vector<PlanSource> sources;
    for (const NamedModel &model : models)
      for (const ImportOptions &shapes : model.imports)
        sources.push_back({model, shapes});
    total = targets.size() * sources.size();
    for (const std::unique_ptr<Target> &target : targets)
      for (PlanSource &source : sources) {
        ++started;
        if (failed(addPlan(source, *target, target == targets.back())))
          return failure();
      }
    return success();
  }

  const PlanSet &result() const { return plans; }

private:
  void showProgress(const Twine &step, StringRef noun) const {
    const std::string count =
        total == 1 ? "" : llvm::formatv(", {0} {1} of {2}", noun, started, total).str();
    options.report(Message::Progress, (step + count).str());
  }

  LogicalResult addPlan(PlanSource &source, const Target &target, bool isLastTarget) {
    const Stage last = options.emitIr.value_or(Stage::Kernels);
    const Stage shared = std::min(last, Stage::Optimized);
    context.modelPath = source.model.path;
    OwningOpRef<ModuleOp> module = std::move(source.graph);
    if (!module) {
      showProgress("Importing and optimising", "graph");
      module = importToStage(options, source.shapes, shared, target, context);
      if (!module)
        return failure();
    }
    // What no target changes is done once. With --precision it is done for each, since a graph that
    // is kept would hold twice the memory of the packed weights.
    if (!isLastTarget && options.target.precision == Precision::Fp32)
      source.graph = module->clone();

    showProgress("Generating kernels for " + target.name(), "plan");
    if (failed(runObservedStages(*module, shared, last, target, options)))
      return failure();
    if (options.emitIr) {
      printIr(*module, llvm::outs(), options.emitsWeights);
      return success();
    }
    const std::string prefix =
        options.bundle.name + "_plan" + std::to_string(plans.plans().size()) + "_";
    return plans.add(*module, target, prefix, source.model.name);
  }

  const CompileOptions &options;
  CompilerContext context;
  PlanSet plans;
  size_t started = 0, total = 0;
};

} // namespace

LogicalResult compile(const CompileOptions &options) {
  auto report = [&](llvm::Error error) {
    if (!error)
      return success();
    options.report(Message::Error, toString(std::move(error)));
    return failure();
  };
  std::vector<std::unique_ptr<Target>> targets;
  std::vector<NamedModel> models;
  if (failed(report(createTargets(options).moveInto(targets))) ||
      failed(report(modelsInPhases(options).moveInto(models))))
    return failure();

  // Hashing a large model takes as long as generating its kernels.
  std::future<std::vector<std::string>> provenance =
      std::async(options.emitIr ? std::launch::deferred : std::launch::async, describeProvenance,
                 std::cref(options));
  PlanCompiler compiler(options);
  if (failed(compiler.run(models, targets)))
    return failure();
  if (options.emitIr)
    return success();

  options.report(Message::Progress, "Writing the bundle");
  BundleOptions bundle = options.bundle;
  bundle.precision = options.target.precision;
  bundle.provenance = provenance.get();
  bundle.note = std::bind_front(options.report, Message::Note);
  bundle.progress = std::bind_front(options.report, Message::Progress);
  const PlanSet &plans = compiler.result();
  return report(writeBundle(bundle, plans.plans(), plans.weights()));
}

} // namespace castnn
