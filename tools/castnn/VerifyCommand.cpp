// `castnn verify`: compares the compiled model with test data or with the reference evaluator.
#include "compiler/import/onnx/Errors.h"
#include "compiler/import/onnx/TensorFile.h"
#include "compiler/support/JsonFile.h"
#include "tools/castnn/ModelSummary.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/Terminal.h"
#include "tools/castnn/execute/Elements.h"
#include "tools/castnn/execute/Job.h"
#include "tools/castnn/verify/Assess.h"
#include "tools/castnn/verify/Bisect.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FileSystem.h"

#include <cmath>

using llvm::Error;
using llvm::formatv;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace castnn::cli {
namespace {

/// The paths `prefix`0`suffix`, `prefix`1`suffix` and so on, for as long as they exist.
std::vector<std::string> numberedPaths(const llvm::Twine &prefix, StringRef suffix = "") {
  std::vector<std::string> paths;
  do
    paths.push_back((prefix + llvm::Twine(paths.size()) + suffix).str());
  while (fs::exists(paths.back()));
  paths.pop_back();
  return paths;
}

/// A run that is to be checked, and what the report calls it.
struct Subject {
  CompiledRun run;
  std::string target;
  std::vector<std::string> outputNames;
};

llvm::Expected<Subject> runSubject(const CompileOptions &options, const Inputs &inputs) {
  const Job job = TRY(Job::prepare(options, inputs));
  RunResult result = TRY(job.run());
  Subject subject{{job.options, {}, std::move(result.outputs)}, result.target};
  for (auto [input, tensor] : llvm::zip_equal(job.manifest().overall.inputs, job.inputs))
    subject.run.inputs[input.name] = tensor;
  for (const TensorInfo &output : job.manifest().overall.outputs)
    subject.outputNames.push_back(output.name);
  return subject;
}

/// A part of a model may need only some of `inputs`.
llvm::Expected<Tensors> compileAndRun(const CompileOptions &options, const NamedTensors &inputs) {
  const std::unique_ptr<Runner> runner = TRY(Runner::create(options));
  Tensors needed;
  for (const TensorInfo &input : runner->manifest().overall.inputs)
    needed.push_back(TRY(inputNamed(inputs, input.name)));
  return TRY(runner->run(needed, {})).outputs;
}

bool holdsOnlyNaN(const onnx::TensorData &tensor) {
  const int64_t count = product(tensor.shape);
  return count > 0 && llvm::all_of(llvm::seq(count), [&](int64_t position) {
           return std::isnan(elementValue(tensor, position));
         });
}

/// The last two columns of an output's row.
std::vector<std::string> describe(const Finding &finding, const onnx::TensorData &output) {
  const std::string error = formatv("error {0:e1}", finding.comparison.error);
  const std::string rounding =
      formatv(", and rounding alone moves the reference by {0:e1}", finding.roundingError);
  switch (finding.outcome) {
  case Outcome::Agrees: return {"ok", holdsOnlyNaN(output) ? "but all is NaN in both" : error};
  case Outcome::Rounding: return {"ok", error + rounding};
  case Outcome::Undecided: return {"UNDECIDED", error + rounding};
  case Outcome::Wrong: return {"WRONG", finding.comparison.mismatch};
  }
  llvm_unreachable("unknown outcome");
}

llvm::json::Object toJson(const Finding &finding, StringRef name) {
  const double error = finding.comparison.error;
  llvm::json::Object entry{{"name", jsonText(name)},
                           {"agrees", finding.passes()},
                           {"error", std::isfinite(error) ? llvm::json::Value(error) : nullptr},
                           {"mismatch", finding.passes() ? "" : finding.comparison.mismatch}};
  if (finding.roundingError > 0)
    entry["rounding_error"] = finding.roundingError;
  return entry;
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
              "By default 1e-3; more for narrow types, and where the model amplifies rounding.",
              givenTolerance, 0, 1e6);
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

    if (options.imports.size() > 1 && !(dataSets.empty() && inputs.fileCount() == 0))
      return usageError("lists in --dim go with random inputs; files bring their own sizes");

    for (const ImportOptions &shapes : std::exchange(options.imports, {})) {
      options.imports = {shapes};
      for (const std::string &folder : dataSets)
        TRY(checkAgainstData(options, folder));
      if (dataSets.empty()) {
        const Subject subject = TRY(runSubject(options, inputs));
        TRY(check(subject, TRY(subject.run.evaluate()), "the reference evaluator"));
      }
    }

    if (json)
      printJson(llvm::json::Object{{"agrees", allAgree}, {"checks", std::move(checks)}});
    return allAgree ? Error::success() : onnx::makeError("{0}: the results differ", path);
  }

  Error checkAgainstData(const CompileOptions &options, StringRef folder) {
    Inputs files = inputs;
    files.forbidRandom();
    std::vector<onnx::ValueInfo> declared = TRY(summarizeModel(options.modelPath)).inputs;
    for (auto [input, file] : llvm::zip(declared, numberedPaths(folder + "/input_", ".pb")))
      if (!options.imports.front().consts.contains(input.name))
        files.add(input.name, file);
    Tensors expected;
    for (const std::string &file : numberedPaths(folder + "/output_", ".pb"))
      expected.push_back(TRY(onnx::readTensorFile(file)));
    if (expected.empty())
      return onnx::makeError("{0} holds no output_0.pb", folder);
    const Subject subject = TRY(runSubject(options, files));
    if (expected.size() != subject.outputNames.size())
      return onnx::makeError("{0} has {1} outputs, and the model has {2}", folder, expected.size(),
                             subject.outputNames.size());
    return check(subject, expected, folder);
  }

  std::optional<double> tolerance() const {
    return table.isGiven("--tolerance") ? std::optional(givenTolerance) : std::nullopt;
  }

  Error check(const Subject &subject, const Tensors &expected, StringRef source) {
    const std::vector<Finding> findings = assess(subject.run, expected, tolerance());
    std::vector<std::vector<std::string>> rows;
    llvm::json::Array outputs;
    for (auto [name, got, finding] :
         llvm::zip_equal(subject.outputNames, subject.run.outputs, findings)) {
      rows.push_back({name, describeTensor(got.dtype, got.shape)});
      llvm::append_range(rows.back(), describe(finding, got));
      outputs.push_back(toJson(finding, name));
      allAgree &= finding.passes();
    }
    clearProgress();
    if (!json) {
      llvm::outs() << "Against " << source << ", on " << subject.target << ":\n";
      printTable(llvm::outs(), "llll", rows);
      llvm::outs().flush();
    }

    auto firstWith = [&](Outcome outcome) {
      return llvm::find_if(findings, [&](const Finding &f) { return f.outcome == outcome; });
    };
    if (firstWith(Outcome::Rounding) != findings.end() ||
        firstWith(Outcome::Undecided) != findings.end())
      printNote("on these inputs the model amplifies rounding errors, so the check is a coarse "
                "one; real inputs (--input) may make it finer, and --tolerance sets a firm limit");
    llvm::json::Object entry{
        {"against", jsonText(source)}, {"target", subject.target}, {"outputs", std::move(outputs)}};
    if (auto wrong = firstWith(Outcome::Wrong);
        wrong != findings.end() && !std::exchange(hasExplained, true))
      TRY(explain(subject, wrong - findings.begin(), entry));
    checks.push_back(std::move(entry));
    return Error::success();
  }

  /// Says where the difference in an output starts.
  Error explain(const Subject &subject, size_t output, llvm::json::Object &entry) const {
    const CompiledRun &run = subject.run;
    const bool evaluatorAgrees =
        !dataSets.empty() && assess(run, TRY(run.evaluate()), tolerance())[output].passes();
    onnx::Model source = TRY(onnx::readModel(run.options.modelPath));
    const onnx::GraphNode *node =
        findFirstDifference(source.graph, subject.outputNames[output], [&](StringRef value) {
          if (evaluatorAgrees)
            return Verdict::Agrees;
          // Some values, such as sequences, cannot be outputs.
          return llvm::expectedToOptional(judge(run, value)).value_or(Verdict::Unknown);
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
  llvm::Expected<Verdict> judge(CompiledRun run, StringRef value) const {
    ImportOptions &import = run.options.imports.front();
    import.outputs = {value.str()};
    import.states.clear();
    run.options.report = withoutMessages(Message::Note, run.options.report);
    const Tensors expected = TRY(run.evaluate());
    run.outputs = TRY(compileAndRun(run.options, run.inputs));
    const bool isWrong = assess(run, expected, tolerance()).front().outcome == Outcome::Wrong;
    return isWrong ? Verdict::Differs : Verdict::Agrees;
  }

  ModelOptions model;
  Inputs inputs;
  std::vector<std::string> dataSets;
  double givenTolerance = 0;

  bool allAgree = true;
  /// Only the first wrong output is traced to its node, since that takes many compiles.
  bool hasExplained = false;
  llvm::json::Array checks;
};

} // namespace

std::unique_ptr<Subcommand> makeVerifyCommand() { return std::make_unique<VerifyCommand>(); }

} // namespace castnn::cli
