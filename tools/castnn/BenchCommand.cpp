// `castnn bench`: times a model or a bundle, whole and kernel by kernel.
#include "compiler/support/Errors.h"
#include "tools/castnn/FilesRead.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/bench/Profile.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/execute/Job.h"

namespace castnn::cli {
namespace {

/// The manifest counts a kernel's work at the bounds. True if no launch was profiled.
bool isAtBounds(const Job &job, const RunResult &result) {
  if (result.profiledRuns.empty() || result.profiledRuns.front().launches.empty())
    return true;
  const Variant &variant =
      job.manifest().variants[result.profiledRuns.front().launches.front().variant];
  return !variant.hasSizesFromData &&
         llvm::equal(variant.inputs, job.inputs,
                     [](const TensorInfo &info, const onnx::TensorData &tensor) {
                       return llvm::equal(info.shape, tensor.shape);
                     });
}

class BenchCommand : public Subcommand {
  Help help() const override {
    return {"MODEL_OR_BUNDLE", "Time a model or a bundle, whole or kernel by kernel.",
            "castnn bench resnet50.onnx --threads 1 --profile --trace resnet50.trace.json"};
  }

  void addOptions() override {
    table.add("--threads N", "How many threads to run on.", threads, 1, maxThreads);
    table.add("--seconds S", "How long to repeat the run; by default 1.", seconds, 1e-3, 3600);
    table.add("--profile",
              "Also show each kernel's time, work and share of the roofline, which is measured.",
              profile);
    table.add("--trace FILE", "Write one run's kernels as a trace that Perfetto opens.", trace);
    inputs.addOptions(table, /*randomByDefault=*/true);
    model.addTo(table);
  }

  llvm::Error run(llvm::ArrayRef<llvm::StringRef> operands) override {
    TRY(checkOneOperand(operands, "model or bundle"));
    const CompileOptions options = TRY(model.forModelOrBundle(operands[0], table));
    TRY(checkOutputFile(trace, options, inputs.files()));
    const Job job = TRY(Job::prepare(options, inputs));
    const Manifest &manifest = job.manifest();
    job.noteChosenSizes();
    if (job.runner->isEmulated())
      printNote("this bundle runs under an emulator, so the times say nothing of real hardware");
    RunSettings settings{threads, seconds, profile || !trace.empty() ? seconds : 0};
    RunResult result = TRY(job.run(settings));

    const bool knowsWork = isAtBounds(job, result);
    if (!knowsWork)
      printNote(
          "FLOPs and bytes are left out, as they are known only with every size at its bound");
    std::optional<Roofline> roofline;
    if (profile && knowsWork && !job.runner->isEmulated())
      roofline = measureRoofline(result.target, threads,
                                 manifest.weightBytes + manifest.overall.arenaBytes);
    std::optional<Profile> kernels;
    if (!result.profiledRuns.empty())
      kernels.emplace(manifest, result.profiledRuns, roofline, knowsWork);
    if (!trace.empty())
      TRY(writeFile(trace, [&](llvm::raw_ostream &out) { kernels->printTrace(out); }));
    report(result, job.shapes(), profile ? &*kernels : nullptr);
    return llvm::Error::success();
  }

  void report(const RunResult &result, const InputShapes &shapes, const Profile *kernels) const {
    std::vector<double> times;
    for (const TimedRun &run : result.timedRuns)
      times.push_back(run.seconds);
    double least = quantile(times, 0), median = quantile(times, 0.5), slow = quantile(times, 0.9);
    if (json) {
      llvm::json::Object report{{"target", result.target},
                                {"threads", threads},
                                {"input_shapes", shapesToJson(shapes)},
                                {"runs", times.size()},
                                {"least_seconds", least},
                                {"median_seconds", median},
                                {"p90_seconds", slow},
                                {"create_seconds", result.createSeconds},
                                {"first_run_seconds", result.firstRunSeconds}};
      if (kernels)
        kernels->addTo(report);
      return printJson(std::move(report));
    }
    if (kernels)
      kernels->print(llvm::outs());
    llvm::outs() << llvm::formatv(
        "{0} a run on {1} with {2} thread{3} (median of {4}; fastest {5}, 90th percentile {6}).\n"
        "Creating the session took {7}, and the first run {8}.\n",
        formatSeconds(median), result.target, threads, threads == 1 ? "" : "s", times.size(),
        formatSeconds(least), formatSeconds(slow), formatSeconds(result.createSeconds),
        formatSeconds(result.firstRunSeconds));
  }

  ModelOptions model;
  Inputs inputs;
  int64_t threads = defaultThreads();
  double seconds = 1;
  bool profile = false;
  std::string trace;
};

} // namespace

std::unique_ptr<Subcommand> makeBenchCommand() { return std::make_unique<BenchCommand>(); }

} // namespace castnn::cli
