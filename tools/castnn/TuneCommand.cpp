// `castnn tune`: times the variants of each layer on this machine, and records the fastest.
#include "compiler/support/Errors.h"
#include "targets/tuning/TuningRecord.h"
#include "tools/castnn/FilesRead.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/execute/Runner.h"
#include "tools/castnn/tune/Tuners.h"

namespace castnn::cli {
namespace {

constexpr llvm::StringLiteral cpuSection = "On a CPU", openclSection = "On OpenCL";

TuningRecord recordOf(const Tuning &tuning) {
  TuningRecord record{tuning.target, tuning.device};
  for (const LayerTrials &layer : tuning.layers) {
    if (const Trial *fastest = layer.fastest())
      record.variants[layer.key] = fastest->variant;
    for (const Trial &trial : layer.trials)
      if (trial.failure.empty() && trial.microseconds > 0)
        record.seconds[layer.key][trial.variant] = trial.microseconds / 1e6;
  }
  return record;
}

llvm::json::Value toJson(llvm::ArrayRef<LayerTrials> layers) {
  llvm::json::Array entries;
  for (const LayerTrials &layer : layers) {
    llvm::json::Array trials;
    for (const Trial &trial : layer.trials) {
      llvm::json::Object entry{{"variant", trial.variant}};
      if (trial.estimatedMicroseconds > 0)
        entry["estimated_seconds"] = trial.estimatedMicroseconds / 1e6;
      if (trial.failure.empty())
        entry["seconds"] = trial.microseconds / 1e6;
      else
        entry["failure"] = jsonText(trial.failure);
      trials.push_back(std::move(entry));
    }
    entries.push_back(llvm::json::Object{{"layer", layer.key}, {"trials", std::move(trials)}});
  }
  return llvm::json::Object{{"layers", std::move(entries)}};
}

void printText(llvm::ArrayRef<LayerTrials> layers) {
  auto timeOf = [](const Trial *trial) {
    return trial && trial->failure.empty() ? formatSeconds(trial->microseconds / 1e6) : "failed";
  };
  if (layers.empty())
    return printNote("the model runs no convolution or matmul that can be tuned");
  std::vector<std::vector<std::string>> rows = {{"layer", "untuned", "tuned", "variant"}};
  for (const LayerTrials &layer : layers) {
    const Trial *fastest = layer.fastest();
    rows.push_back({layer.key, timeOf(&layer.trials.front()), timeOf(fastest),
                    fastest ? fastest->variant : ""});
    for (const Trial &trial : layer.trials)
      if (!trial.failure.empty())
        printNote(layer.key + ", " + trial.variant + ": " + trial.failure);
  }
  printTable(llvm::outs(), "lrrl", rows);
}

class TuneCommand : public Subcommand {
  Help help() const override {
    return {"MODEL -o RECORD --target TARGET",
            "Find the fastest kernels for a model on this machine's CPU or OpenCL device.",
            "castnn tune resnet50.onnx -o tuned.json --target native && castnn compile "
            "resnet50.onnx -o resnet50 --tuning tuned.json"};
  }

  void addOptions() override {
    table.add("-o RECORD",
              "The file to write, for `--tuning`. It is for opencl unless --target names a CPU.",
              output);
    table.add("--variants N", "The most to time for each layer, the most promising first (24).",
              settings.variants, 1, 10000);
    table.section(cpuSection);
    table.add("--threads N", "How many threads to run on.", settings.threads, 1, maxThreads);
    table.add("--seconds S", "How long to time each trial build of the model; by default 1.",
              settings.secondsPerBuild, 1e-3, 3600);
    settings.inputs.addOptions(table, /*randomByDefault=*/true);
    table.section(openclSection);
    table.add("--device DEVICE", "A number from `castnn devices`, gpu, cpu or a part of a name.",
              settings.device);
    model.addTo(table);
  }

  llvm::Error run(llvm::ArrayRef<llvm::StringRef> operands) override {
    TRY(checkOneOperand(operands, "model"));
    if (output.empty())
      return usageError("no file for the record is given; add -o RECORD");
    if (isBundlePath(operands[0]))
      return usageError("tune needs the model itself, and " + operands[0] + " is compiled already");
    if (table.isGiven("--kv-cache"))
      return usageError("a decoder cannot be tuned; compile it with --kv-cache and no --tuning");
    const CompileOptions options = TRY(model.forModel(operands[0]));
    TRY(checkOutputFile(output, options, settings.inputs.files()));
    const Tuning tuning = TRY(tune(options));
    clearProgress();
    TRY(writeJsonFile(output, toJson(recordOf(tuning))));
    if (json)
      printJson(toJson(tuning.layers));
    else
      printText(tuning.layers);
    return llvm::Error::success();
  }

  llvm::Expected<Tuning> tune(const CompileOptions &options) const {
    const bool isNamed = table.isGiven("--target");
    const bool isOpenCL = !isNamed || llvm::is_contained(options.targets, "opencl");
    if (llvm::StringRef option = table.givenIn(isOpenCL ? cpuSection : openclSection);
        !option.empty())
      return usageError(option + " is for tuning with --target " +
                        (isOpenCL ? "native, or another CPU target" : "opencl"));
    if (!isNamed && llvm::errs().is_displayed())
      printNote("tuning for opencl; `--target native` tunes for this CPU");
    if (isOpenCL)
      return tuneOpenCL(options, settings);
    if (options.targets.size() > 1)
      return usageError("a record is for one target; name one");
    return tuneCpu(options, settings);
  }

  ModelOptions model;
  std::string output;
  TuneSettings settings{.threads = defaultThreads()};
};

} // namespace

std::unique_ptr<Subcommand> makeTuneCommand() { return std::make_unique<TuneCommand>(); }

} // namespace castnn::cli
