// `castnn verify`: compares the compiled model with test data or with the reference evaluator.
#include "compiler/import/onnx/Errors.h"
#include "compiler/import/onnx/TensorFile.h"
#include "tools/castnn/Files.h"
#include "tools/castnn/ModelSummary.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/Terminal.h"
#include "tools/castnn/execute/Elements.h"
#include "tools/castnn/execute/Job.h"
#include "tools/castnn/verify/Bisect.h"
#include "tools/castnn/verify/Compare.h"
#include "tools/castnn/verify/Reference.h"

#include "llvm/Support/FileSystem.h"

using llvm::Error;
using llvm::formatv;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace castnn::cli {
namespace {

using Tensors = std::vector<onnx::TensorData>;

/// The paths `prefix`0`suffix`, `prefix`1`suffix` and so on, for as long as they exist.
std::vector<std::string> numberedPaths(const llvm::Twine &prefix, StringRef suffix = "") {
  std::vector<std::string> paths;
  do
    paths.push_back((prefix + llvm::Twine(paths.size()) + suffix).str());
  while (fs::exists(paths.back()));
  paths.pop_back();
  return paths;
}

/// One run of the compiled model.
struct Trial {
  /// With the shapes of this run alone.
  CompileOptions options;
  Tensors inputs, outputs;
  std::vector<TensorInfo> outputInfos;
};

llvm::Expected<Trial> runCompiled(const CompileOptions &options, const Inputs &inputs) {
  const Job job = TRY(Job::prepare(options, inputs));
  return Trial{job.options, job.inputs, TRY(job.run()).outputs, job.manifest().overall.outputs};
}

llvm::Expected<Tensors> evaluate(const Trial &trial) {
  return evaluateModel(trial.options.modelPath, trial.options.imports.front(), trial.inputs);
}

class VerifyCommand : public Subcommand {
  Help help() const override {
    return {"MODEL_OR_TEST_FOLDER",
            "Check the compiled model against test data or the reference evaluator.",
            "castnn verify resnet50.onnx --input cat.npy --target arm-neon"};
  }

  void addOptions() override {
    table.add("--data DIR",
              "ONNX test data: input_0.pb, output_0.pb and so on. A folder with model.onnx and "
              "test_data_set_0 can stand for the model. Without data, the reference evaluator "
              "gives the expected outputs.",
              [this](StringRef folder) {
                dataSets.push_back(folder.str());
                return Error::success();
              });
    inputs.addOptions(table, /*randomByDefault=*/true);
    table.add("--tolerance T",
              "The error allowed in a float, relative to its size plus its tensor's typical size. "
              "By default 1e-3, and 2e-2 for types narrower than 32 bits.",
              tolerance, 0, 1e6);
    model.addTo(table);
  }

  Error run(llvm::ArrayRef<StringRef> operands) override {
    TRY(checkOneOperand(operands, "model"));
    std::string path = operands[0].str();
    if (fs::exists(path + "/model.onnx")) {
      llvm::append_range(dataSets, numberedPaths(path + "/test_data_set_"));
      path += "/model.onnx";
    } else if (isBundlePath(path)) {
      return usageError("verify needs the model itself, or a folder that holds model.onnx");
    }
    CompileOptions options = TRY(model.forModel(path));

    if (options.imports.size() > 1 && !(dataSets.empty() && inputs.empty()))
      return usageError("lists in --dim go with random inputs; files bring their own sizes");

    for (const ImportOptions &shapes : std::exchange(options.imports, {})) {
      options.imports = {shapes};
      for (const std::string &folder : dataSets)
        TRY(checkAgainstData(options, folder));
      if (dataSets.empty()) {
        Trial trial = TRY(runCompiled(options, inputs));
        TRY(check(trial, TRY(evaluate(trial)), "the reference evaluator"));
      }
    }

    if (json)
      printJson(llvm::json::Object{{"agrees", allAgree}, {"checks", std::move(checks)}});
    return allAgree ? Error::success() : onnx::makeError("{0}: the results differ", path);
  }

  Error checkAgainstData(const CompileOptions &options, StringRef folder) {
    Inputs files = inputs;
    std::vector<onnx::ValueInfo> declared = TRY(summarizeModel(options.modelPath)).inputs;
    for (auto [input, file] : llvm::zip(declared, numberedPaths(folder + "/input_", ".pb")))
      if (!options.imports.front().consts.contains(input.name))
        files.add(input.name, file);
    Tensors expected;
    for (const std::string &file : numberedPaths(folder + "/output_", ".pb"))
      expected.push_back(TRY(onnx::readTensorFile(file)));
    if (expected.empty())
      return onnx::makeError("{0} holds no output_0.pb", folder);
    Trial trial = TRY(runCompiled(options, files));
    if (expected.size() != trial.outputs.size())
      return onnx::makeError("{0} has {1} outputs, and the model has {2}", folder, expected.size(),
                             trial.outputs.size());
    return check(trial, expected, folder);
  }

  Error check(const Trial &trial, const Tensors &expected, StringRef source) {
    std::vector<std::vector<std::string>> rows;
    llvm::json::Array outputs;
    std::optional<size_t> firstWrong;
    for (auto [number, info, got, wanted] :
         llvm::enumerate(trial.outputInfos, trial.outputs, expected)) {
      Comparison result = compare(got, wanted, tolerance);
      bool agrees = result.mismatch.empty();
      if (!agrees && !firstWrong)
        firstWrong = number;
      rows.push_back({info.name, describeTensor(got.dtype, got.shape), agrees ? "ok" : "WRONG",
                      agrees ? formatv("error {0:e1}", result.error) : result.mismatch});
      outputs.push_back(llvm::json::Object{
          {"name", info.name},
          {"agrees", agrees},
          {"error", std::isfinite(result.error) ? llvm::json::Value(result.error) : nullptr},
          {"mismatch", result.mismatch}});
    }
    clearProgress();
    if (!json) {
      llvm::outs() << "Against " << source << ":\n";
      printTable(llvm::outs(), "llll", rows);
      llvm::outs().flush();
    }
    llvm::json::Object entry{{"against", jsonText(source)}, {"outputs", std::move(outputs)}};
    if (firstWrong && std::exchange(allAgree, false))
      TRY(explain(trial, *firstWrong, entry));
    checks.push_back(std::move(entry));
    return Error::success();
  }

  /// Says where the difference in an output starts.
  Error explain(const Trial &trial, size_t output, llvm::json::Object &entry) const {
    bool evaluatorAgrees =
        !dataSets.empty() &&
        compare(trial.outputs[output], TRY(evaluate(trial))[output], tolerance).mismatch.empty();
    onnx::Model source = TRY(onnx::readModel(trial.options.modelPath));
    const onnx::GraphNode *node =
        findFirstDifference(source.graph, trial.outputInfos[output].name, [&](StringRef value) {
          return evaluatorAgrees ? Verdict::Agrees : judge(trial, value);
        });
    clearProgress();
    std::string text;
    if (node) {
      const std::string &name = node->name.empty() ? node->outputs.front() : node->name;
      entry["first_difference"] =
          llvm::json::Object{{"node", jsonText(name)}, {"operator", jsonText(node->opType)}};
      text = printable(formatv("The first node that differs{0} is '{1}' ({2}).",
                               evaluatorAgrees ? ", as far as the data shows," : "", name,
                               node->opType)
                           .str()) +
             "\n";
    }
    entry["evaluator_agrees"] = evaluatorAgrees;
    if (evaluatorAgrees)
      text += "The reference evaluator agrees with the compiled code: the data may be another "
              "model's, the tolerance too tight, or castnn may read an operator differently.\n";
    if (!json)
      llvm::outs() << text;
    return Error::success();
  }

  /// Compiles the model with `value` as its only output. Making every value an output at once would
  /// undo the fusions, and with them any fault of theirs.
  Verdict judge(const Trial &trial, StringRef value) const {
    CompileOptions options = trial.options;
    ImportOptions &import = options.imports.front();
    import.outputs = {value.str()};
    import.states.clear();
    auto differs = [&]() -> llvm::Expected<bool> {
      Tensors expected = TRY(evaluateModel(options.modelPath, import, trial.inputs));
      Tensors got = TRY(TRY(Runner::create(options))->run(trial.inputs, {})).outputs;
      return !compare(got.front(), expected.front(), tolerance).mismatch.empty();
    };
    // Some values, such as sequences, cannot be outputs.
    std::optional<bool> answer = llvm::expectedToOptional(differs());
    return !answer ? Verdict::Unknown : *answer ? Verdict::Differs : Verdict::Agrees;
  }

  ModelOptions model;
  Inputs inputs;
  std::vector<std::string> dataSets;
  double tolerance = -1;

  bool allAgree = true;
  llvm::json::Array checks;
};

} // namespace

std::unique_ptr<Subcommand> makeVerifyCommand() { return std::make_unique<VerifyCommand>(); }

} // namespace castnn::cli
