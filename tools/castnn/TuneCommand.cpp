// `castnn tune`: times the variants of each layer on a device, and records the fastest.
#include "compiler/import/onnx/Errors.h"
#include "targets/opencl/host/Devices.h"
#include "targets/opencl/tune/TrialTarget.h"
#include "tools/castnn/Files.h"
#include "tools/castnn/ModelOptions.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/Terminal.h"
#include "tools/castnn/devices/Plans.h"

namespace castnn::cli {
namespace {

using opencl::LayerTrials;
using opencl::Trial;

llvm::json::Value toJson(llvm::ArrayRef<LayerTrials> layers) {
  llvm::json::Array entries;
  for (const LayerTrials &layer : layers) {
    llvm::json::Array trials;
    for (const Trial &trial : layer.trials) {
      llvm::json::Object entry{{"variant", trial.variant},
                               {"estimated_seconds", trial.estimatedMicroseconds / 1e6}};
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
    return {"MODEL -o RECORD",
            "Find the fastest kernels for a model on this machine's OpenCL device.",
            "castnn tune resnet50.onnx -o tuned.json && castnn compile resnet50.onnx -o resnet50 "
            "--target opencl --tuning tuned.json"};
  }

  void addOptions() override {
    table.add("-o RECORD", "The file to write, for `--tuning`.", output);
    table.add("--device DEVICE", "A number from `castnn devices`, gpu, cpu or a part of a name.",
              device);
    table.add("--variants N", "How many to time for each layer, the most promising first (24).",
              variants, 1, 10000);
    model.addTo(table);
  }

  llvm::Error run(llvm::ArrayRef<llvm::StringRef> operands) override {
    TRY(checkOneOperand(operands, "model"));
    if (output.empty())
      return usageError("no file for the record is given; add -o RECORD");
    const CompileOptions options = TRY(model.forModel(operands[0]));
    if (options.targets != CompileOptions().targets &&
        !llvm::is_contained(options.targets, "opencl"))
      return usageError("only the opencl target can be tuned");
    const opencl::DeviceInfo info = TRY(opencl::findDevice(device));
    opencl::DeviceProfile profile = opencl::profileOf(info);
    if (!options.target.deviceProfile.empty())
      profile = TRY(opencl::loadProfile(options.target.deviceProfile));

    // OpenCL does not tell the size of the last cache, which grows with the device.
    const int64_t cacheBytes =
        info.computeUnits > 1 ? int64_t{std::min(info.computeUnits, 256U)} << 19 : 1024;
    std::vector<LayerTrials> layers;
    const opencl::TrialTarget target(options.target, profile, variants, cacheBytes, layers);
    const Plans plans = TRY(compileToPlans(options, target));
    TRY(opencl::runTrials(plans.plans, plans.weights, device, layers, [&](size_t layer) {
      showProgress(llvm::formatv("timing layer {0} of {1}", layer + 1, layers.size()));
    }));
    clearProgress();

    opencl::TuningRecord record{info.name};
    for (const LayerTrials &layer : layers)
      if (const Trial *fastest = layer.fastest())
        record.variants[layer.key] = fastest->variant;
    TRY(writeFile(output, [&](llvm::raw_ostream &out) {
      out << llvm::formatv("{0:2}\n", llvm::json::Value(toJson(record)));
    }));
    if (json)
      printJson(toJson(layers));
    else
      printText(layers);
    return llvm::Error::success();
  }

  ModelOptions model;
  std::string output, device;
  int64_t variants = 24;
};

} // namespace

std::unique_ptr<Subcommand> makeTuneCommand() { return std::make_unique<TuneCommand>(); }

} // namespace castnn::cli
