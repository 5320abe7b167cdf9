// `castnn compile`: turns a model, or several, into a bundle.
#include "compiler/support/Errors.h"
#include "tools/castnn/FilesRead.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/Manifest.h"
#include "tools/castnn/common/ModelOptions.h"
#include "tools/castnn/common/Terminal.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using llvm::Error;
using llvm::StringRef;

namespace castnn::cli {
namespace {

std::string escapeForMake(StringRef path) {
  std::string escaped;
  for (char c : path) {
    if (c == ' ' || c == '#' || c == '$')
      escaped += c == '$' ? '$' : '\\';
    escaped += c == '\n' ? '?' : c; // Make has no way to escape it.
  }
  return escaped;
}

std::string tidyPath(const llvm::Twine &path) {
  llvm::SmallString<256> text(absolutePath(path));
  llvm::sys::path::remove_dots(text, /*remove_dot_dot=*/true);
  return std::string(text);
}

class CompileCommand : public Subcommand {
  Help help() const override {
    return {"MODEL|NAME=MODEL... -o DIR",
            "Compile a model, or several, to a bundle: a header, sources and libraries.",
            "castnn compile resnet50.onnx -o resnet50 --shape image=1x3x224x224"};
  }

  void addOptions() override {
    table.add("-o DIR", "The bundle's folder. A failed compile leaves it as it was.", folder);
    table.add("--name NAME",
              "The prefix of files and symbols; by default the model's file name, or for named "
              "models the folder's.",
              [this](StringRef value) { return checkBundleName(name = value); });
    table.addChoice("--emit library|source",
                    "Whether to build the sources into libraries, as is the default.", emit);
    table.add(
        "--emit-ir STAGE",
        "Print the IR in place of a bundle: imported, optimized, selected, planned or kernels.",
        [this](StringRef value) -> Error {
          stage = static_cast<Stage>(TRY(parseChoice(value, stageNames())));
          return Error::success();
        });
    table.add("--with-weights", "With --emit-ir, also print the elements of large constants.",
              withWeights);
    table.add("--verify-each", "Check the IR after every pass, and check the memory plan.",
              verifyEach);
    table.add("--depfile FILE", "List the files that were read, as a rule for Make or Ninja.",
              depfile);
    model.addTo(table);
    table.add(
        "--platform PLATFORM",
        "Build the libraries for another system, with Zig: macos-arm64, macos-x86_64, "
        "windows-x86_64, windows-arm64, wasm, or linux- with x86_64, arm64, armv7 or riscv64. "
        "That takes glibc 2.17, or add -musl. The default targets suit any CPU there.",
        [this](StringRef name) -> Error {
          llvm::Expected<Platform> parsed = Platform::parse(name);
          if (!parsed)
            return usageError(toString(parsed.takeError()));
          platform = *parsed;
          return Error::success();
        });
  }

  Error run(llvm::ArrayRef<StringRef> operands) override {
    if (operands.empty())
      return usageError("no model is given");
    if (folder.empty() && !stage)
      return usageError("no folder is given for the bundle; add -o DIR");
    if (json && stage)
      return usageError("--json and --emit-ir both want standard output");
    if (withWeights && !stage)
      return usageError("--with-weights is for --emit-ir");
    CompileOptions options = TRY(model.forModels(operands));
    if (!name.empty())
      options.bundle.name = name;
    else if (!options.namedModels.empty())
      options.bundle.name = defaultBundleName(tidyPath(folder));
    if (platform)
      TRY(applyPlatform(options));
    options.bundle.folder = folder;
    options.bundle.emit = emit;
    options.emitIr = stage;
    options.emitsWeights = withWeights;
    options.pipeline.verifyEach = verifyEach;
    if (stage) {
      // Progress would land in the middle of the IR.
      options.report = withoutMessages(Message::Progress, options.report);
      return compileAndReport(options);
    }
    TRY(depfile.empty() ? compileAndReport(options) : compileWithDepfile(options));
    return report(options);
  }

  /// This machine's CPU says nothing about those of a platform.
  Error applyPlatform(CompileOptions &options) const {
    if (!options.bundle.cxx.empty() && platform->system != Platform::System::Wasi)
      return usageError("--platform and --cxx both choose the compiler; leave one out");
    options.bundle.platform = platform;
    std::vector<std::string> targets;
    for (const StringRef name : options.targets)
      for (const StringRef each :
           llvm::split(name == "native" ? platform->architecture->usualTargets : name, ','))
        targets.push_back(each.str());
    options.targets = targets;
    return Error::success();
  }

  Error compileWithDepfile(CompileOptions options) const {
    if (depfileNeedsBundleFolder()) {
      TRY(compileAndReport(options));
      return writeDepfile(options);
    }
    TRY(checkOutputFile(depfile, options));
    options.bundle.beforePublishing = [&] { return writeDepfile(options); };
    return compileAndReport(options);
  }

  /// Whether the depfile's folder is missing now, but will be made for the bundle.
  bool depfileNeedsBundleFolder() const {
    const std::string parent = tidyPath(llvm::sys::path::parent_path(depfile)) + "/";
    return !llvm::sys::fs::exists(parent) && (tidyPath(folder) + "/").starts_with(parent);
  }

  Error writeDepfile(const CompileOptions &options) const {
    const std::vector<std::string> files = TRY(filesRead(options));
    const std::string &stem = options.bundle.name;
    const std::string artifact =
        emit == BundleOptions::Emit::Library ? "lib" + stem + ".a" : stem + ".h";
    return writeFile(depfile, [&](llvm::raw_ostream &out) {
      out << escapeForMake(absolutePath(folder + "/" + artifact)) << ':';
      for (const std::string &file : files)
        out << " \\\n  " << escapeForMake(file);
      out << '\n';
    });
  }

  Error report(const CompileOptions &options) const {
    const std::string &stem = options.bundle.name;
    std::string manifestPath = folder + "/" + stem + ".json";
    if (json) {
      const std::vector<std::string> files = TRY(filesRead(options));
      printJson(llvm::json::Object{{"manifest", jsonText(absolutePath(manifestPath))},
                                   {"depends_on", jsonTexts(files)}});
    } else if (llvm::outs().is_displayed()) {
      Manifest manifest = TRY(readManifest(manifestPath));
      llvm::outs() << llvm::formatv(
          "Wrote {0}/{1} for {2}: {3} kernels, {4} of weights, {5} of "
          "arena.\n",
          folder, stem + (llvm::is_contained(manifest.files, stem + ".mjs") ? ".mjs" : ".h"),
          manifest.overall.target, manifest.overall.kernels.size(),
          formatBytes(manifest.weightBytes), formatBytes(manifest.overall.arenaBytes));
    }
    return Error::success();
  }

  ModelOptions model;
  std::string folder, name, depfile;
  BundleOptions::Emit emit = BundleOptions::Emit::Library;
  std::optional<Stage> stage;
  std::optional<Platform> platform;
  bool withWeights = false;
  bool verifyEach = false;
};

} // namespace

std::unique_ptr<Subcommand> makeCompileCommand() { return std::make_unique<CompileCommand>(); }

} // namespace castnn::cli
