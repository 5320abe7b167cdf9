// Parses the options on a model's inputs and outputs, and multiplies out their lists of sizes.
#include "tools/castnn/common/InterfaceOptions.h"

#include "compiler/support/Errors.h"
#include "compiler/support/ListText.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/Spellings.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using llvm::Error;
using llvm::StringRef;

namespace castnn::cli {
namespace {

constexpr size_t mostShapeSets = 256;
constexpr int64_t mostCacheTokens = 1 << 24;

/// N, LOW..HIGH or LOW..HIGH/STEP.
llvm::Expected<SizeRange> parseRange(StringRef text) {
  if (llvm::is_contained({"-1", "?", "None"}, text.trim()))
    return usageError("'" + text + "' is no size; one that varies takes a range, such as 1..512");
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

template <typename Texts>
llvm::Expected<ShapeRange> parseRanges(const Texts &texts) {
  ShapeRange ranges;
  for (const StringRef range : texts)
    ranges.push_back(TRY(parseRange(range)));
  return ranges;
}

llvm::Expected<std::vector<double>> parseReals(StringRef text) {
  std::vector<double> numbers;
  for (StringRef token : listItems(text))
    if (!llvm::to_float(token, numbers.emplace_back()) || token.empty() ||
        !std::isfinite(numbers.back()))
      return usageError("'" + token + "' is not a number");
  return numbers;
}

} // namespace

void InterfaceOptions::addTo(OptionTable &table) {
  table.addPairs(
      "--shape INPUT=SHAPE",
      "An input's sizes or their ranges, such as image=1x3x32..960/32x224. Repeat it "
      "to list shapes; the lists of several inputs go together in order.",
      [this](StringRef name, StringRef text) -> Error {
        const std::vector<std::string> sizes = TRY(sizesOfShape(text));
        shapes[name.str()].push_back(TRY(parseRanges(sizes)));
        return Error::success();
      },
      /*repeats=*/true);
  table.addPairs("--dim SYMBOL=SIZE[,SIZE]...",
                 "A named size: N, LOW..HIGH, or LOW..HIGH/STEP for only the multiples of STEP. "
                 "With lists, the bundle serves every combination.",
                 [this](StringRef symbol, StringRef text) -> Error {
                   ShapeRange sizes = TRY(parseRanges(listItems(text)));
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
  table.addPairs(
      "--const INPUT=VALUE",
      "Fix an input to a number, a list of numbers, a .npy file or a TensorProto .pb file.",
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
  table.addPairs("--state INPUT=OUTPUT",
                 "Make this output the input of the next run. A * on each side pairs many, as in "
                 "'past.*=new.*'.",
                 [this](StringRef input, StringRef output) -> Error {
                   if (input.count('*') > 1 || input.count('*') != output.count('*'))
                     return usageError("a pattern has one * on each side, as in 'past.*=new.*'");
                   import.states[input.str()] = output;
                   return Error::success();
                 });
  table.add("--kv-cache N",
            "Compile a decoder for up to N tokens in all. Its session keeps the past keys and "
            "values, and supplies the mask and the positions.",
            cacheTokens, 1, mostCacheTokens);
  table.add("--last-token", "With --kv-cache, compute only the last position's logits.", lastToken);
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

llvm::Expected<std::vector<ImportOptions>> InterfaceOptions::listedShapes() const {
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

llvm::Expected<std::vector<ImportOptions>> InterfaceOptions::imports(Precision precision) const {
  if (lastToken && cacheTokens == 0)
    return usageError("--last-token is for a decoder; add --kv-cache N");
  std::vector<ImportOptions> sets = TRY(listedShapes());
  for (const auto &[symbol, sizes] : dims) {
    if (sets.size() * sizes.size() > mostShapeSets)
      return usageError("the --dim lists make more than " + llvm::Twine(mostShapeSets) +
                        " combinations");
    for (const ImportOptions &others : std::exchange(sets, {}))
      for (const SizeRange &size : sizes)
        sets.emplace_back(others).dims[symbol] = size;
  }
  if (cacheTokens > 0)
    for (ImportOptions &set : sets)
      set.decoder = DecoderOptions{cacheTokens, lastToken, precision};
  return sets;
}

} // namespace castnn::cli
