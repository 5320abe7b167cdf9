// `castnn run`: runs a model or a bundle on tensors in files, and writes its outputs.
#include "compiler/import/onnx/TensorFile.h"
#include "compiler/support/Errors.h"
#include "tools/castnn/FilesRead.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/execute/Elements.h"
#include "tools/castnn/execute/Job.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

namespace castnn::cli {
namespace {

/// A plain file name like the output's own, which may be a path or worse.
std::string fileNameFor(llvm::StringRef output, llvm::StringSet<> &taken) {
  constexpr size_t longestStem = 100;
  std::string stem = output.empty() ? "_" : output.take_front(longestStem).str();
  std::ranges::replace_if(stem, [](char c) { return !llvm::isAlnum(c); }, '_');
  std::string name = stem;
  for (int number = 2; !taken.insert(llvm::StringRef(name).lower()).second; ++number)
    name = stem + "_" + std::to_string(number);
  return name + ".npy";
}

std::string firstValues(const onnx::TensorData &tensor) {
  constexpr int64_t shown = 6;
  int64_t count = product(tensor.shape);
  std::string text;
  for (int64_t i = 0; i < std::min(count, shown); ++i)
    text += describeElement(tensor, i) + " ";
  return count > shown ? text + "..." : text;
}

class RunCommand : public Subcommand {
  Help help() const override {
    return {"MODEL_OR_BUNDLE --input FILE...", "Run a model or a bundle on tensors in files.",
            "castnn run resnet50.onnx --input image=cat.npy -o results"};
  }

  void addOptions() override {
    table.add("-o DIR", "Write each output to DIR/OUTPUT.npy.", folder);
    table.add("--model NAME", "In a bundle of several models, the one to run.", modelName);
    inputs.addOptions(table, /*randomByDefault=*/false);
    table.add("--threads N", "How many threads to run on.", settings.threads, 1, maxThreads);
    table.add("--seed N", "For the random numbers that the model draws.", settings.seed, 0,
              INT64_MAX);
    model.addTo(table);
  }

  llvm::Error run(llvm::ArrayRef<llvm::StringRef> operands) override {
    TRY(checkOneOperand(operands, "model or bundle"));
    const Job job =
        TRY(Job::prepare(TRY(model.forModelOrBundle(operands[0], table)), inputs, modelName));
    RunResult result = TRY(job.run(settings));

    const std::vector<std::string> paths = TRY(outputPaths(job));
    llvm::json::Array outputs;
    std::vector<std::vector<std::string>> rows;
    for (auto [info, tensor, path] :
         llvm::zip(job.manifest().overall.outputs, result.outputs, paths)) {
      llvm::json::Object entry{{"name", jsonText(info.name)},
                               {"dtype", info.dtype},
                               {"shape", llvm::json::Array(tensor.shape)}};
      if (!path.empty()) {
        TRY(write(tensor, path));
        entry["file"] = jsonText(path);
      }
      outputs.push_back(std::move(entry));
      rows.push_back({info.name, describeTensor(tensor.dtype, tensor.shape),
                      path.empty() ? firstValues(tensor) : path});
    }
    if (json)
      printJson(llvm::json::Object{{"target", result.target}, {"outputs", std::move(outputs)}});
    else
      printTable(llvm::outs(), "lll", rows);
    return llvm::Error::success();
  }

  /// Empty ones without `-o`. All are checked before any is written.
  llvm::Expected<std::vector<std::string>> outputPaths(const Job &job) const {
    const std::vector<TensorInfo> &outputs = job.manifest().overall.outputs;
    std::vector<std::string> paths(outputs.size());
    if (folder.empty())
      return paths;
    // Where a path such as new/../x.npy leads shows only once its folders exist.
    if (std::error_code failure = llvm::sys::fs::create_directories(folder, /*IgnoreExisting=*/true,
                                                                    llvm::sys::fs::all_all))
      return llvm::createFileError(folder, failure);
    llvm::StringSet<> fileNames;
    for (auto [output, path] : llvm::zip(outputs, paths)) {
      const llvm::StringRef name = output.name;
      path = folder + "/" + fileNameFor(output.part ? name.rtrim(']') : name, fileNames);
      TRY(checkOutputFile(path, job.options, inputs.files()));
    }
    return paths;
  }

  static llvm::Error write(const onnx::TensorData &tensor, llvm::StringRef path) {
    std::string contents = TRY(errorAt(path, onnx::encodeNpy(widenForNumPy(tensor))));
    return writeFile(path, [&](llvm::raw_ostream &out) { out << contents; });
  }

  ModelOptions model;
  Inputs inputs;
  RunSettings settings;
  std::string folder, modelName;
};

} // namespace

std::unique_ptr<Subcommand> makeRunCommand() { return std::make_unique<RunCommand>(); }

} // namespace castnn::cli
