// The options that say how to compile a model, which most subcommands share.
#include "tools/castnn/common/ModelOptions.h"

#include "compiler/support/Errors.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/Manifest.h"
#include "tools/castnn/common/Terminal.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using llvm::Error;
using llvm::StringRef;

namespace castnn::cli {
namespace {

constexpr llvm::StringLiteral interfaceSection = "The model's inputs and outputs";
constexpr llvm::StringLiteral codeSection = "The generated code";
constexpr size_t mostShapeSets = 256;

/// N, LOW..HIGH or LOW..HIGH/STEP.
llvm::Expected<SizeRange> parseRange(StringRef text) {
  if (!text.contains("..") && text.ltrim(" -").find_first_of("-:") != StringRef::npos)
    return usageError("'" + text + "' is no size; a range is written as in 1..512");
  if (!text.contains(".."))
    return SizeRange(TRY(parseInteger(text, 0, INT64_MAX)));
  auto [ends, multiple] = text.split('/');
  const int64_t step = text.contains('/') ? TRY(parseInteger(multiple, 1, INT32_MAX)) : 1;
  const int64_t low = roundUp(TRY(parseInteger(ends.split("..").first, 0, INT32_MAX)), step);
  const int64_t high = TRY(parseInteger(ends.split("..").second, 0, INT32_MAX)) / step * step;
  if (low > high)
    return usageError("the range " + text + " holds no size");
  return SizeRange(low, high, low == high ? 1 : step);
}

llvm::Expected<ShapeRange> parseRanges(StringRef text, char separator) {
  ShapeRange ranges;
  for (StringRef range : llvm::split(text, separator))
    ranges.push_back(TRY(parseRange(range)));
  return ranges;
}

llvm::Expected<std::vector<double>> parseReals(StringRef text) {
  std::vector<double> numbers;
  for (StringRef token : llvm::split(text, ','))
    if (!llvm::to_float(token, numbers.emplace_back()) || token.empty() ||
        !std::isfinite(numbers.back()))
      return usageError("'" + token + "' is not a number");
  return numbers;
}

void reportOnTerminal(Message kind, StringRef text) {
  switch (kind) {
  case Message::Progress: return showProgress(text);
  case Message::Note: return printNote(text);
  case Message::Error: return printError(text);
  }
}

} // namespace

void ModelOptions::addTo(OptionTable &table) {
  addInterfaceOptions(table);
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

void ModelOptions::addInterfaceOptions(OptionTable &table) {
  table.section(interfaceSection);
  table.addPairs(
      "--shape INPUT=SHAPE",
      "An input's sizes or their ranges, such as image=1x3x32..960/32x224. Repeat it "
      "to list shapes; the lists of several inputs go together in order.",
      [this](StringRef name, StringRef text) -> Error {
        shapes[name.str()].push_back(text.empty() ? ShapeRange() : TRY(parseRanges(text, 'x')));
        return Error::success();
      },
      /*repeats=*/true);
  table.addPairs("--dim SYMBOL=SIZE[,SIZE]...",
                 "A named size: N, LOW..HIGH, or LOW..HIGH/STEP for only the multiples of STEP. "
                 "With lists, the bundle serves every combination.",
                 [this](StringRef symbol, StringRef text) -> Error {
                   ShapeRange sizes = TRY(parseRanges(text, ','));
                   llvm::sort(sizes, [](const SizeRange &lhs, const SizeRange &rhs) {
                     return std::tie(lhs.high, rhs.low, rhs.step) <
                            std::tie(rhs.high, lhs.low, lhs.step);
                   });
                   sizes.erase(llvm::unique(sizes), sizes.end());
                   dims.emplace_back(symbol, sizes);
                   return Error::success();
                 });
  table.add(
      "--bound [VALUE=]N",
      "The most that a size which the data decides may be, where castnn finds no smaller "
      "bound: for all such sizes, or for those of one value. A run that passes it gets a status.",
      [this](StringRef text) -> Error {
        size_t sign = text.rfind('=');
        int64_t most = TRY(parseInteger(text.substr(sign + 1), 1, INT32_MAX - 1));
        if (sign == StringRef::npos)
          import.bound = most;
        else
          import.bounds[text.take_front(sign).str()] = most;
        return Error::success();
      });
  table.addPairs("--const INPUT=VALUE",
                 "Fix an input to a number, a .npy file or a TensorProto .pb file.",
                 [this](StringRef name, StringRef value) {
                   const std::string pair = (name + "=" + value).str();
                   std::tie(name, value) = splitNameAndFile(pair);
                   import.consts[name.str()] = value;
                   return Error::success();
                 });
  table.add("--output VALUE", "Make these values the outputs, and drop what they do not need.",
            [this](StringRef name) {
              import.outputs.push_back(name.str());
              return Error::success();
            });
  table.addPairs("--state INPUT=OUTPUT", "Let this input and this output be one buffer.",
                 [this](StringRef input, StringRef output) {
                   import.states[input.str()] = output;
                   return Error::success();
                 });
  table.addPairs("--camera INPUT=MEAN:SCALE",
                 "Take an NxCxHxW image as NxHxWxC uint8. The model sees (pixel-MEAN)*SCALE. "
                 "Each is a number, or a comma-separated list with one for each channel.",
                 [this](StringRef name, StringRef text) -> Error {
                   auto [mean, scale] = text.split(':');
                   if (scale.empty())
                     return usageError("'" + text + "' does not have the form MEAN:SCALE");
                   import.cameras[name.str()].mean = TRY(parseReals(mean));
                   import.cameras[name.str()].scale = TRY(parseReals(scale));
                   return Error::success();
                 });
}

void ModelOptions::addCodeOptions(OptionTable &table) {
  table.section(codeSection);
  table.add("--target TARGET[,TARGET]...",
            "native (the default), x86-avx2, x86-avx512, arm-neon, opencl or generic. With a "
            "list, the bundle takes the first that works where it runs.",
            [this](StringRef list) -> Error {
              options.targets.clear();
              for (StringRef name : llvm::split(list, ',')) {
                TRY(parseChoice(name, targetNames()));
                if (llvm::is_contained(options.targets, name))
                  return usageError("'" + name + "' is given twice");
                options.targets.push_back(name.str());
              }
              return Error::success();
            });
  table.add("--conv-algorithm NAME",
            "auto (the default); or force a family, direct or winograd, wherever it applies; or "
            "one algorithm that `castnn inspect` lists, such as winograd-f4x3.",
            [this](StringRef name) {
              options.target.convAlgorithm = ConvRequest::parse(name).value_or(ConvRequest());
              return parseChoice(name, ConvRequest::names()).takeError();
            });
  table.add("--optimize GOAL",
            "speed (the default); size, which keeps weights about as small as in the model; or "
            "none, which fuses nothing and uses plain kernels.",
            [this](StringRef goal) {
              options.pipeline.optimize = goal != "none";
              options.target.optimizeSize = goal == "size";
              return parseChoice(goal, {"speed", "size", "none"}).takeError();
            });
  table.addChoice("--precision fp32|fp16|bf16",
                  "fp32 (the default) computes what the model says. The others round weights, and "
                  "on some targets activations, to 16 bits; accumulators stay fp32.",
                  options.target.precision);
  table.add("--device-profile PROFILE",
            "For opencl: desktop (the default), mobile, minimal, or a file that `castnn devices "
            "--json` wrote.",
            options.target.deviceProfile);
  table.add("--tuning RECORD", "A file that `castnn tune` wrote for one of the targets.",
            options.target.tuningRecord);
  table.addChoice("--weights embedded|external",
                  "Keep the weights in the library (the default), or in a file that it maps.",
                  options.bundle.weights);
  table.add("--weights-section NAME", "The linker section of embedded weights.",
            options.bundle.weightsSection);
}

llvm::Expected<std::vector<ImportOptions>> ModelOptions::listedShapes() const {
  size_t count = 1;
  for (const auto &[input, list] : shapes)
    count = std::max(count, list.size());
  if (count > mostShapeSets)
    return usageError("--shape lists more than " + llvm::Twine(mostShapeSets) + " shapes");
  std::vector<ImportOptions> imports(count, import);
  for (const auto &[input, list] : shapes) {
    if (list.size() != 1 && list.size() != count)
      return usageError(llvm::formatv("--shape lists {0} shapes for '{1}' and {2} for another "
                                      "input; give each input one, or equally many",
                                      list.size(), input, count));
    for (auto [number, listed] : llvm::enumerate(imports))
      listed.shapes[input] = list[list.size() == 1 ? 0 : number];
  }
  return imports;
}

llvm::Expected<CompileOptions> ModelOptions::forModel(StringRef path) const {
  if (!options.pipeline.optimize && options.target.precision != Precision::Fp32)
    return usageError("--precision is an optimisation, which --optimize none rules out");
  CompileOptions result = options;
  result.modelPath = path;
  result.bundle.name = defaultBundleName(path);
  result.imports = TRY(listedShapes());
  result.report = reportOnTerminal;
  for (const auto &[symbol, sizes] : dims) {
    if (result.imports.size() * sizes.size() > mostShapeSets)
      return usageError("the --dim lists make more than " + llvm::Twine(mostShapeSets) +
                        " combinations");
    for (const ImportOptions &others : std::exchange(result.imports, {}))
      for (const SizeRange &size : sizes)
        result.imports.emplace_back(others).dims[symbol] = size;
  }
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
