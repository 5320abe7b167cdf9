// Builds under a temporary tuning record, with the first of each distinct layer as an output.
#include "tools/castnn/tune/TrialBuild.h"

#include "compiler/generate/OperationNames.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/support/Errors.h"
#include "dialects/graph/GraphOps.h"
#include "targets/cpu/select/Tuning.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/verify/Compare.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace castnn::cli {

constexpr StringLiteral layerOutputPrefix = "the result of ";

/// False for a value that cannot be an output, such as one within a loop. Where sizes vary, a
/// layer's result holds junk, and as an output it would have to be computed up to its bounds.
static bool addOutput(func::FuncOp model, Value value, const Twine &name) {
  RankedTensorType type = graph::typeOf(value);
  if (graph::hasVaryingSizes(model) || value.getParentBlock() != &model.front() ||
      !type.getElementType().isF32() || type.getRank() > onnx::maxArgumentRank)
    return false;
  const unsigned position = model.getNumResults();
  mlir::Builder b(model);
  NamedAttrList attributes;
  attributes.set(graph::portAttrName,
                 graph::PortAttr::get(b.getStringAttr(name),
                                      static_cast<int64_t>(onnx::DType::Float), /*shape=*/nullptr));
  if (failed(model.insertResult(position, type, attributes.getDictionary(b.getContext()))))
    return false;
  model.front().getTerminator()->insertOperands(position, value);
  return true;
}

void TrialBuild::observe(Stage stage, ModuleOp module, const Target &target) {
  func::FuncOp model = *module.getOps<func::FuncOp>().begin();
  if (stage == Stage::Planned) {
    for (const auto &[op, name] : nameOperations(model))
      if (std::string key = cpu::tuningKeyOf(op); !key.empty())
        keyOfKernel[name] = key;
    return;
  }
  llvm::StringSet<> seen;
  model.walk([&](Operation *op) {
    std::vector<std::string> variants = target.variantsToTune(op);
    const std::string key = cpu::tuningKeyOf(op);
    if (variants.empty() || !seen.insert(key).second)
      return;
    layerList.push_back({key, nameOf(graph::algorithmOf(op)).str(), std::move(variants)});
    showsEveryLayer &= addOutput(model, op->getResult(0), layerOutputPrefix + key);
  });
}

llvm::Expected<TrialBuild> TrialBuild::create(CompileOptions options, const Inputs &inputs,
                                              const Choices &choices) {
  const TuningRecord record{.target = TRY(createTargets(options)).front()->name().str(),
                            .variants = choices};
  const std::unique_ptr<ScratchFolder> scratch = TRY(ScratchFolder::create());
  options.target.tuningRecord = scratch->path("record.json");
  TRY(writeJsonFile(options.target.tuningRecord, toJson(record)));

  TrialBuild build;
  options.bundle.weights = BundleOptions::Weights::External; // They are then written only once.
  options.observe = std::bind_front(&TrialBuild::observe, &build);
  build.job = TRY(Job::prepare(options, inputs));
  build.job.options.observe = nullptr;
  if (build.job.runner->isEmulated())
    return makeError("{0} runs here only under an emulator; tune on such a CPU", record.target);

  build.job.noteChosenSizes();
  const RunResult run = TRY(build.job.run());
  for (auto [info, tensor] : llvm::zip_equal(build.job.manifest().overall.outputs, run.outputs))
    if (!build.showsEveryLayer || info.name.starts_with(layerOutputPrefix))
      build.results[info.name] = tensor;
  return build;
}

llvm::Error TrialBuild::checkAgainst(const TrialBuild &reference) const {
  for (const auto &[name, tensor] : results) {
    const auto expected = reference.results.find(name);
    if (expected == reference.results.end())
      continue;
    const std::string mismatch =
        compare(tensor, expected->second, usualTolerance(tensor.dtype)).mismatch;
    if (!mismatch.empty())
      return makeError("it changes '{0}': {1}", name, mismatch);
  }
  return llvm::Error::success();
}

llvm::Expected<std::map<std::string, double>> TrialBuild::time(const RunSettings &settings) const {
  const std::vector<OperationInfo> &kernels = job.manifest().overall.kernels;
  std::map<size_t, int64_t> leastNs;
  for (const RunResult result = TRY(job.run(settings)); const TimedRun &run : result.profiledRuns) {
    std::map<size_t, int64_t> totalNs;
    for (const KernelLaunch &launch : run.launches)
      totalNs[launch.kernel] += launch.durationNs;
    for (auto [kernel, total] : totalNs)
      leastNs[kernel] = leastNs.contains(kernel) ? std::min(leastNs[kernel], total) : total;
  }

  std::map<std::string, double> seconds, counts;
  for (auto [kernel, least] : leastNs)
    if (const auto key = keyOfKernel.find(kernels[kernel].name); key != keyOfKernel.end()) {
      seconds[key->second] += static_cast<double>(std::max<int64_t>(least, 1)) * 1e-9;
      ++counts[key->second];
    }
  for (auto &[key, sum] : seconds)
    sum /= counts[key];
  return seconds;
}

} // namespace castnn::cli
