// The options that say how to compile a model, which most subcommands share.
#include "tools/castnn/common/ModelOptions.h"

#include "compiler/support/Errors.h"
#include "compiler/support/ListText.h"
#include "tools/castnn/common/Manifest.h"
#include "tools/castnn/common/NamedModels.h"
#include "tools/castnn/common/Spellings.h"
#include "tools/castnn/common/Terminal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using llvm::Error;
using llvm::StringRef;

namespace castnn::cli {
namespace {

constexpr llvm::StringLiteral interfaceSection = "The model's inputs and outputs";
constexpr llvm::StringLiteral codeSection = "The generated code";

void reportOnTerminal(Message kind, StringRef text) {
  switch (kind) {
  case Message::Progress: return showProgress(text);
  case Message::Note: return printNote(text);
  case Message::Error: return printError(text);
  }
}

llvm::Expected<std::vector<std::string>> parseTargets(StringRef list) {
  std::vector<std::string> targets;
  for (const StringRef word : listItems(list)) {
    const std::string spelt = usualSpelling(word);
    for (const StringRef name : listItems(spelt)) {
      TRY(parseChoice(name == spelt ? word : name, targetNames()));
      if (llvm::is_contained(targets, name))
        return usageError("'" + name + "' is given twice");
      targets.push_back(name.str());
    }
  }
  return targets;
}

} // namespace

void ModelOptions::addTo(OptionTable &table) {
  table.section(interfaceSection);
  interface.addTo(table);
  addCodeOptions(table);
  table.section("The C++ compiler");
  table.add("--cxx COMPILER", "By default the usual compiler or cross compiler for the target.",
            options.bundle.cxx);
  table.add("--cxxflags FLAGS", "More flags for it.", [this](StringRef flags) {
    std::string &all = options.bundle.cxxflags;
    all += (all.empty() ? "" : " ") + flags.str();
    return Error::success();
  });
}

void ModelOptions::addCodeOptions(OptionTable &table) {
  table.section(codeSection);
  table.add("--target TARGET[,TARGET]...",
            "native (the default), x86-avx2, x86-avx512, x86-amx, arm-neon, arm-neon32, wasm, "
            "opencl or generic. With a "
            "list, the bundle takes the first that works where it runs.",
            [this](StringRef list) { return parseTargets(list).moveInto(options.targets); });
  table.add("--conv-algorithm NAME",
            "auto (the default); or force a family, direct or winograd, wherever it applies; or "
            "one algorithm that `castnn inspect` lists, such as winograd-f4x3.",
            [this](StringRef name) {
              options.target.convAlgorithm =
                  ConvRequest::parse(usualSpelling(name)).value_or(ConvRequest());
              return parseChoice(name, ConvRequest::names()).takeError();
            });
  table.add("--optimize GOAL",
            "speed (the default); size, which keeps weights about as small as in the model; or "
            "none, which fuses nothing and uses plain kernels.",
            [this](StringRef goal) {
              options.pipeline.optimize = usualSpelling(goal) != "none";
              options.target.optimizeSize = usualSpelling(goal) == "size";
              return parseChoice(goal, {"speed", "size", "none"}).takeError();
            });
  table.addChoice("--precision fp32|fp16|bf16|tf32",
                  "fp32 (the default) computes what the model says. fp16 and bf16 round weights, "
                  "and on some targets activations, to 16 bits. tf32 lets a GPU's tensor cores "
                  "round what they multiply to 19 bits. Accumulators stay fp32.",
                  options.target.precision);
  table.add("--device-profile PROFILE",
            "For opencl: desktop (the default), mobile, minimal, or a file that `castnn devices "
            "--json` wrote.",
            [this](StringRef profile) {
              const bool isWord =
                  llvm::all_of(profile, llvm::isAlpha) && !llvm::sys::fs::exists(profile);
              options.target.deviceProfile = isWord ? profile.lower() : profile.str();
              return Error::success();
            });
  table.add("--tuning RECORD", "A file that `castnn tune` wrote for one of the targets.",
            options.target.tuningRecord);
  table.addChoice("--weights embedded|external",
                  "Keep the weights in the library (the default), or in a file that it maps.",
                  options.bundle.weights);
  table.add("--weights-section NAME", "The linker section of embedded weights.",
            options.bundle.weightsSection);
}

llvm::Expected<CompileOptions> ModelOptions::withoutModel() const {
  if (!options.pipeline.optimize && options.target.precision != Precision::Fp32)
    return usageError("--precision is an optimisation, which --optimize none rules out");
  CompileOptions result = options;
  result.report = reportOnTerminal;
  return result;
}

llvm::Expected<CompileOptions> ModelOptions::forModel(StringRef path) const {
  CompileOptions result = TRY(withoutModel());
  result.modelPath = path;
  result.bundle.name = defaultBundleName(path);
  result.imports = TRY(interface.imports(options.target.precision));
  return result;
}

llvm::Expected<CompileOptions> ModelOptions::forModels(llvm::ArrayRef<StringRef> operands) const {
  if (operands.size() == 1 && !namesAModel(operands[0]))
    return forModel(operands[0]);
  CompileOptions result = TRY(withoutModel());
  result.namedModels = TRY(namedModels(operands, interface, options.target.precision));
  return result;
}

llvm::Expected<CompileOptions> ModelOptions::forModelOrBundle(StringRef path,
                                                              const OptionTable &table) const {
  for (StringRef section : {interfaceSection, codeSection})
    if (StringRef option = table.givenIn(section); !option.empty() && isBundlePath(path))
      return usageError(option + " is for a model, and " + path + " is compiled already");
  return forModel(path);
}

Error compileAndReport(const CompileOptions &options) {
  bool compiled = succeeded(compile(options));
  clearProgress();
  return compiled ? Error::success() : alreadyReported();
}

} // namespace castnn::cli
