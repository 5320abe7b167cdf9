// `castnn bench`: times a model or a bundle, whole and kernel by kernel.
#include "compiler/support/Errors.h"
#include "tools/castnn/FilesRead.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/bench/DecoderSpeed.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/execute/Job.h"

namespace castnn::cli {
namespace {

constexpr llvm::StringLiteral decoderSection = "For a decoder";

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
    table.add("--model NAME", "In a bundle of several models, the one to time.", modelName);
    inputs.addOptions(table, /*randomByDefault=*/true);
    table.section(decoderSection);
    table.add("--prompt N", "The prompt's tokens; by default those of --input, else 128.", prompt,
              1, INT32_MAX);
    table.add("--after N", "The tokens in the cache before the prompt; by default 0.", earlier, 0,
              INT32_MAX);
    model.addTo(table);
  }

  llvm::Error run(llvm::ArrayRef<llvm::StringRef> operands) override {
    TRY(checkOneOperand(operands, "model or bundle"));
    const CompileOptions options = TRY(model.forModelOrBundle(operands[0], table));
    TRY(checkOutputFile(trace, options, inputs.files()));
    const Job job = TRY(Job::prepare(options, inputs, modelName));
    const Manifest &manifest = job.manifest();
    job.noteChosenSizes();
    if (job.runner->isEmulated())
      printNote("this bundle runs under an emulator, so the times say nothing of real hardware");
    if (job.runner->isWasm())
      threads = 1;
    RunSettings settings{threads, seconds, profile || !trace.empty() ? seconds : 0};
    if (manifest.decoder)
      return timeDecoder(job, settings);
    if (const llvm::StringRef option = table.givenIn(decoderSection); !option.empty())
      return usageError(option + " is for a decoder, which --kv-cache compiles");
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

  llvm::Error timeDecoder(const Job &job, const RunSettings &settings) const {
    const DecoderSpeed speed = TRY(DecoderSpeed::measure(job, settings, earlier, prompt));
    if (!trace.empty())
      TRY(writeFile(trace, [&](llvm::raw_ostream &out) { speed.printTrace(out); }));
    if (json)
      printJson(speed.toJson(profile));
    else
      speed.print(llvm::outs(), profile);
    return llvm::Error::success();
  }

  void report(const RunResult &result, const InputShapes &shapes, const Profile *kernels) const {
    const RunTimes times(result.timedRuns);
    if (json) {
      llvm::json::Object report{{"target", result.target},
                                {"threads", threads},
                                {"input_shapes", shapesToJson(shapes)},
                                {"create_seconds", result.createSeconds},
                                {"first_run_seconds", result.firstRunSeconds}};
      times.addTo(report);
      if (kernels)
        kernels->addTo(report);
      return printJson(std::move(report));
    }
    if (kernels)
      kernels->print(llvm::outs());
    llvm::outs() << llvm::formatv(
        "{0} a run on {1} with {2} thread{3} (median of {4}; fastest {5}, 90th percentile {6}).\n"
        "Creating the session took {7}, and the first run {8}.\n",
        formatSeconds(times.median), result.target, threads, threads == 1 ? "" : "s", times.count,
        formatSeconds(times.least), formatSeconds(times.slow), formatSeconds(result.createSeconds),
        formatSeconds(result.firstRunSeconds));
  }

  ModelOptions model;
  Inputs inputs;
  int64_t threads = defaultThreads();
  double seconds = 1;
  bool profile = false;
  std::string trace, modelName;
  int64_t prompt = 0, earlier = 0;
};

} // namespace

std::unique_ptr<Subcommand> makeBenchCommand() { return std::make_unique<BenchCommand>(); }

} // namespace castnn::cli
