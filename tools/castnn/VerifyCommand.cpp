// `castnn verify`: compares the compiled model with test data or with the reference evaluator.
#include "compiler/import/onnx/TensorFile.h"
#include "compiler/support/Errors.h"
#include "compiler/support/JsonFile.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/common/ModelSummary.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/verify/Conversation.h"
#include "tools/castnn/verify/Findings.h"
#include "tools/castnn/verify/HardCheck.h"
#include "tools/castnn/verify/Sizes.h"
#include "tools/castnn/verify/Subject.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using llvm::Error;
using llvm::formatv;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace castnn::cli {
namespace {

constexpr llvm::StringLiteral evaluatorName = "the reference evaluator";

/// The paths `prefix`0`suffix`, `prefix`1`suffix` and so on, for as long as they exist.
std::vector<std::string> numberedPaths(const llvm::Twine &prefix, StringRef suffix = "") {
  std::vector<std::string> paths;
  do
    paths.push_back((prefix + llvm::Twine(paths.size()) + suffix).str());
  while (fs::exists(paths.back()));
  paths.pop_back();
  return paths;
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
              "gives the expected outputs, for normal random inputs and then for flat regions, "
              "masks, whole numbers, large offsets and no-data pixels.",
              [this](StringRef folder) {
                dataSets.push_back(folder.str());
                return Error::success();
              });
    inputs.addOptions(table, /*randomByDefault=*/true);
    table.add(
        "--tolerance T",
        "The error allowed in a float, relative to its size plus its tensor's typical size. "
        "By default 1e-3; more for low-precision types, and where the model amplifies rounding.",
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
    if (options.imports.front().decoder && !dataSets.empty())
      return usageError("test data is for the model's own inputs; leave out --kv-cache");
    if (options.imports.size() > 1 && (!dataSets.empty() || inputs.fixesAShape()))
      return usageError("lists in --dim and --shape go with random inputs; files and --input-shape "
                        "bring their own sizes");

    TRY(modelsInPhases(options));
    for (const ImportOptions &shapes : std::exchange(options.imports, {})) {
      options.imports = {shapes};
      for (const std::string &folder : dataSets)
        TRY(checkAgainstData(options, folder));
      if (dataSets.empty())
        TRY(checkAgainstEvaluator(options));
    }

    if (json)
      printJson(llvm::json::Object{{"agrees", allAgree}, {"checks", std::move(checks)}});
    if (allAgree)
      return Error::success();
    return makeError("{0}: the results differ{1}{2}", path, failedKinds.empty() ? "" : " with ",
                     llvm::join(failedKinds, ", "));
  }

  Error checkAgainstData(const CompileOptions &options, StringRef folder) {
    Inputs files = inputs;
    files.forbidRandom();
    std::vector<onnx::ValueInfo> declared = TRY(summarizeModel(options.modelPath)).inputs;
    for (auto [input, file] : llvm::zip(declared, numberedPaths(folder + "/input_", ".pb")))
      if (!options.imports.front().consts.contains(input.name))
        files.add(input.name, file);
    std::vector<Composite> outputs;
    for (const std::string &file : numberedPaths(folder + "/output_", ".pb")) {
      const std::optional<Composite> value = TRY(readComposite(file));
      outputs.push_back(value ? *value : Composite{{TRY(onnx::readTensorFile(file))}, true});
    }
    if (outputs.empty())
      return makeError("{0} holds no output_0.pb", folder);
    const Job job = TRY(Job::prepare(options, files));
    const std::vector<TensorInfo> &ports = job.manifest().overall.outputs;
    if (const size_t count = groupPorts(ports).size(); outputs.size() != count)
      return makeError("{0} has {1} outputs, and the model has {2}", folder, outputs.size(), count);
    const Subject subject = TRY(runSubject(job));
    const Tensors expected =
        TRY(errorAt(folder, spreadOutputs(outputs, ports, subject.run.outputs)));
    return check(subject, expected, folder);
  }

  std::optional<double> tolerance() const {
    return table.isGiven("--tolerance") ? std::optional(givenTolerance) : std::nullopt;
  }

  Error checkAgainstEvaluator(const CompileOptions &options) {
    Job job = TRY(Job::prepare(options, inputs));
    if (job.manifest().decoder) {
      const Subject subject = TRY(converse(job));
      return check(subject, TRY(subject.run.evaluate()), evaluatorName);
    }
    const std::vector<InputShapes> samples = shapesToTry(job);
    if (samples.size() > 1)
      return checkAtEach(job, samples);
    const Subject subject = TRY(runSubject(job));
    TRY(check(subject, TRY(subject.run.evaluate()), evaluatorName));
    return checkAllHardInputs(job, subject);
  }

  /// Hard inputs are tried once, at the first shapes for which the model is valid.
  Error checkAtEach(Job &job, llvm::ArrayRef<InputShapes> samples) {
    bool hasCompared = false;
    for (const InputShapes &shapes : samples) {
      job.inputs = TRY(job.sources.tensorsAt(job.manifest(), shapes));
      Subject subject = TRY(Subject::of(job));
      llvm::Expected<RunResult> result = job.runner->run(job.inputs, {});
      if (!result && !result.errorIsA<InvalidShapesError>() && !result.errorIsA<InvalidDataError>())
        return errorAt(job.options.modelPath + subject.atShapes(), result.takeError());
      if (result)
        subject.take(*result);
      llvm::Expected<Tensors> expected = subject.run.evaluate();
      if (!result || !expected) {
        compareRefusals(subject, result.takeError(), expected.takeError());
        continue;
      }
      TRY(check(subject, *expected, evaluatorName));
      if (!std::exchange(hasCompared, true))
        TRY(checkAllHardInputs(job, subject));
    }
    if (hasCompared || !allAgree)
      return Error::success();
    return makeError("{0}: the model is invalid at every size that was tried; give a shape with "
                     "--input-shape, or inputs with --input",
                     job.options.modelPath);
  }

  /// One of the two, at least, is an error.
  void compareRefusals(const Subject &subject, Error ofBundle, Error ofEvaluator) {
    const Refusals refusals(std::move(ofBundle), std::move(ofEvaluator));
    allAgree &= refusals.agree();
    llvm::json::Object entry = refusals.toJson();
    entry["against"] = evaluatorName;
    entry["input_shapes"] = shapesToJson(subject.shapes);
    checks.push_back(std::move(entry));
    clearProgress();
    if (json)
      return;
    llvm::outs() << "Against " << evaluatorName << printable(subject.atShapes()) << ":\n";
    refusals.print();
  }

  Error checkAllHardInputs(const Job &job, const Subject &subject) {
    if (!allAgree || job.randomInputs.empty())
      return Error::success();

    const bool mayNotEnd = hasUnboundedLoop(job.options.modelPath, job.options.imports.front());
    llvm::json::Array entries;
    for (const InputKind kind : inputKinds) {
      const HardCheck hard(kind, subject.run.inputs, job.randomInputs, inputs.randomSeed());
      if (!hard.changesAnInput())
        continue;
      llvm::json::Object entry{{"kind", nameOf(kind)}};
      if (mayNotEnd)
        conclude(kind, {"not checked", "a loop of the model may never end on them"}, entry);
      else if (kind == InputKind::Offsets && subject.run.precision() != Precision::Fp32)
        conclude(kind,
                 {"not checked", subject.run.hasInt8Activations
                                     ? "int8 activations cannot hold them"
                                     : "16 bits cannot hold them"},
                 entry);
      else
        TRY(checkHardInputs(kind, hard, *job.runner, subject, entry));
      entries.push_back(std::move(entry));
    }
    (*checks.back().getAsObject())["hard_inputs"] = std::move(entries);
    return Error::success();
  }

  Error checkHardInputs(InputKind kind, const HardCheck &hard, const Runner &runner,
                        Subject subject, llvm::json::Object &entry) {
    auto assessor = [&](const CompiledRun &run) { return hard.assess(run, tolerance()); };
    subject.run.inputs = hard.inputs();
    llvm::Expected<Tensors> results = runOn(runner, hard.inputs());
    std::optional<std::vector<Finding>> findings;
    if (results.errorIsA<InvalidDataError>()) {
      llvm::consumeError(results.takeError());
    } else {
      subject.run.outputs = TRY(errorAt("with " + nameOf(kind), std::move(results)));
      findings = llvm::expectedToOptional(assessor(subject.run));
    }
    if (!findings) {
      conclude(kind, {"not checked", "the model refuses them"}, entry);
      return Error::success();
    }

    conclude(kind, summarize(*findings), entry);
    llvm::json::Array outputs;
    for (auto [name, finding] : llvm::zip_equal(subject.outputNames, *findings))
      outputs.push_back(toJson(finding, name, !finding.isWrong()));
    entry["outputs"] = std::move(outputs);
    if (llvm::none_of(*findings, std::mem_fn(&Finding::isWrong)))
      return Error::success();
    allAgree = false;
    failedKinds.push_back(nameOf(kind));
    if (!json)
      printFindings(*findings, subject.outputNames, subject.run.outputs);
    return explain(subject, *findings, assessor, entry);
  }

  void conclude(InputKind kind, Summary summary, llvm::json::Object &entry) const {
    entry["verdict"] = summary.verdict.lower();
    if (!summary.reason.empty())
      entry["reason"] = summary.reason;
    clearProgress();
    if (json)
      return;
    llvm::outs() << "With " << nameOf(kind) << ": " << summary.verdict
                 << (summary.reason.empty() ? "" : ", as ") << summary.reason << "\n";
    llvm::outs().flush();
  }

  Error check(const Subject &subject, const Tensors &expected, StringRef source) {
    const std::vector<Finding> findings = assess(subject.run, expected, tolerance());
    llvm::json::Array outputs;
    for (auto [name, finding] : llvm::zip_equal(subject.outputNames, findings)) {
      outputs.push_back(toJson(finding, name, finding.passes()));
      allAgree &= finding.passes();
    }
    clearProgress();
    if (!json) {
      llvm::outs() << "Against " << source << ", on " << subject.target
                   << printable(subject.atShapes()) << ":\n";
      printFindings(findings, subject.outputNames, subject.run.outputs);
      llvm::outs().flush();
    }

    auto isCoarse = [](const Finding &finding) {
      return finding.outcome == Outcome::Rounding || finding.outcome == Outcome::Undecided;
    };
    if (llvm::any_of(findings, isCoarse) && !std::exchange(hasNotedRounding, true))
      printNote("on these inputs the model amplifies rounding errors, so the check is a coarse "
                "one; real inputs (--input) may make it finer, and --tolerance sets a firm limit");
    llvm::json::Object entry{
        {"against", jsonText(source)}, {"target", subject.target}, {"outputs", std::move(outputs)}};
    if (!subject.shapes.empty())
      entry["input_shapes"] = shapesToJson(subject.shapes);
    auto assessor = [&](const CompiledRun &run) -> llvm::Expected<std::vector<Finding>> {
      return assess(run, TRY(run.evaluate()), tolerance());
    };
    TRY(explain(subject, findings, assessor, entry));
    checks.push_back(std::move(entry));
    return Error::success();
  }

  /// Says where the difference in the first wrong output starts.
  Error explain(const Subject &subject, llvm::ArrayRef<Finding> findings, Assessor assessor,
                llvm::json::Object &entry) {
    const size_t output =
        llvm::find_if(findings, std::mem_fn(&Finding::isWrong)) - findings.begin();
    if (output == findings.size() || !subject.run.turns.empty() ||
        std::exchange(hasExplained, true))
      return Error::success();
    const CompiledRun &run = subject.run;
    const bool evaluatorAgrees = !dataSets.empty() && TRY(assessor(run))[output].passes();
    onnx::Model source = TRY(onnx::readModel(run.options.modelPath));
    const TensorInfo &port = run.outputPorts[output];
    const onnx::GraphNode *node = findFirstDifference(
        source.graph, port.part ? port.part->whole : port.name, [&](StringRef value) {
          if (evaluatorAgrees)
            return Verdict::Agrees;
          // Some values, such as those of a high rank, cannot be outputs.
          return llvm::expectedToOptional(judge(run, value, assessor)).value_or(Verdict::Unknown);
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
              "model's or hold other random numbers, the tolerance may be too tight, or castnn "
              "may read an operator differently.\n";
    if (!json)
      llvm::outs() << text;
    return Error::success();
  }

  ModelOptions model;
  Inputs inputs;
  std::vector<std::string> dataSets;
  double givenTolerance = 0;

  bool allAgree = true;
  std::vector<StringRef> failedKinds;
  /// Only the first wrong output is traced to its node, since that takes many compiles.
  bool hasExplained = false;
  bool hasNotedRounding = false;
  llvm::json::Array checks;
};

} // namespace

std::unique_ptr<Subcommand> makeVerifyCommand() { return std::make_unique<VerifyCommand>(); }

} // namespace castnn::cli
