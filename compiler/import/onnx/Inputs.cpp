// Applies --shape, --dim and --const.
#include "compiler/import/onnx/Inputs.h"

#include "compiler/import/onnx/TensorFile.h"
#include "compiler/support/Errors.h"
#include "compiler/support/Suggestion.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace llvm;

namespace castnn::onnx {

using Symbols = std::map<std::string, int64_t>;

/// Such as "[batch, 3, ?]".
static std::string declaredShape(const ValueInfo &info) {
  auto textOf = [](const Dimension &dim) {
    return dim.size >= 0 ? std::to_string(dim.size) : dim.symbol.empty() ? "?" : dim.symbol;
  };
  return "[" + join(map_range(*info.shape, textOf), ", ") + "]";
}

template <typename Map>
static Error checkNames(StringRef option, const Map &given, StringRef kind,
                        const std::set<std::string> &known) {
  for (const auto &[name, value] : given)
    if (!known.contains(name))
      return makeError("{0}: the model has no {1} '{2}'; it has {3}{4}", option, kind, name,
                       known.empty() ? "none" : "'" + join(known, "', '") + "'",
                       suggestion(name, to_vector_of<StringRef>(known)));
  return Error::success();
}

static Error checkOptions(ArrayRef<const ValueInfo *> inputs, const ImportOptions &options) {
  std::set<std::string> names;
  std::set<std::string> symbols;
  for (const ValueInfo *input : inputs) {
    if (!names.insert(input->name).second)
      return makeError("two inputs are called '{0}'", input->name);
    for (const Dimension &dim : input->shape.value_or(std::vector<Dimension>()))
      if (!dim.symbol.empty())
        symbols.insert(dim.symbol);
  }
  TRY(checkNames("--shape", options.shapes, "input", names));
  TRY(checkNames("--const", options.consts, "input", names));
  TRY(checkNames("--state", options.states, "input", names));
  TRY(checkNames("--camera", options.cameras, "input", names));
  return checkNames("--dim", options.dims, "symbolic size", symbols);
}

static Expected<TensorData> readConstant(DType dtype, const std::string &text) {
  if (std::string bytes; appendNumber(bytes, dtype, text))
    return TensorData{dtype, {}, Bytes::own(bytes)};
  if (std::string bytes; appendNumber(bytes, DType::Double, text))
    return makeError("{0} is no value of the type {1}", text, nameOf(dtype));
  TensorData value = TRY(readTensorFile(text));
  if (value.dtype != dtype)
    return makeError("{0} holds {1}, but the input is {2}", text, nameOf(value.dtype),
                     nameOf(dtype));
  return value;
}

/// Checks a shape that the user gave, and lets it decide the symbols in it for other inputs.
static Error applyShape(const ValueInfo &info, ArrayRef<int64_t> shape, Symbols &symbols) {
  if (!info.shape)
    return Error::success();
  auto agrees = [](auto pair) {
    auto [declared, size] = pair;
    return declared.size <= 0 || declared.size == size;
  };
  if (info.shape->size() != shape.size() || !all_of(zip(*info.shape, shape), agrees))
    return makeError("the shape {0} was given, but the model declares {1}", toString(shape),
                     declaredShape(info));
  for (auto [declared, size] : zip(*info.shape, shape))
    if (!declared.symbol.empty())
      symbols.emplace(declared.symbol, size);
  return Error::success();
}

/// Reads the input's options; the result says whether they settle its shape.
static Expected<bool> applyOptions(const ValueInfo &info, const ImportOptions &options,
                                   Input &input, Symbols &symbols) {
  if (!info.isTensor)
    return makeError("sequences, maps and optionals are not supported as inputs");
  if (auto text = options.consts.find(info.name); text != options.consts.end())
    input.value = TRY(errorAt("--const", readConstant(info.dtype, text->second)));
  auto given = options.shapes.find(info.name);
  bool isGiven = given != options.shapes.end();
  // One number fills whatever shape the input has, and is a scalar if nothing gives that.
  if (input.value && (!input.value->shape.empty() || (!info.shape && !isGiven)))
    input.shape = input.value->shape;
  else if (isGiven)
    input.shape = given->second;
  else
    return false;
  if (isGiven && given->second != input.shape)
    return makeError("--shape gives {0}, but --const gives {1}", toString(given->second),
                     toString(input.shape));
  TRY(applyShape(info, input.shape, symbols));
  return true;
}

static Expected<Shape> shapeFromSymbols(const ValueInfo &info, const Symbols &symbols) {
  if (!info.shape)
    return makeError("its shape is unknown; add an option such as --shape {0}=1x3x224x224",
                     info.name);
  Shape shape;
  SmallVector<std::string> pattern;
  std::string dimOptions;
  bool allHaveSymbols = true;
  for (const Dimension &dim : *info.shape) {
    auto symbol = symbols.find(dim.symbol);
    int64_t size = dim.size;
    if (size < 0 && symbol != symbols.end())
      size = symbol->second;
    else if (size < 0 && shape.empty())
      size = 1;
    shape.push_back(size);
    pattern.push_back(size < 0 || dim.size == 0 ? "N" : std::to_string(size));
    if (size < 0) {
      dimOptions += " --dim " + dim.symbol + "=N";
      allHaveSymbols &= !dim.symbol.empty();
    }
  }
  if (dimOptions.empty())
    return shape;
  return makeError("its shape {0} has unknown sizes; add{1} --shape {2}={3}, with a size for N",
                   declaredShape(info), allHaveSymbols ? dimOptions + " or" : "", info.name,
                   join(pattern, "x"));
}

static bool declaresZero(const ValueInfo &info) {
  return info.shape && any_of(*info.shape, [](const Dimension &dim) { return dim.size == 0; });
}

/// An unknown first size is taken for a batch of one.
static void defaultBatch(const ValueInfo &info, Symbols &symbols,
                         function_ref<void(std::string)> remark) {
  if (!info.shape || info.shape->empty() || info.shape->front().size >= 0)
    return;
  const std::string &symbol = info.shape->front().symbol;
  if (symbol.empty() || symbols.emplace(symbol, 1).second)
    remark(formatv("input '{0}': the first size of {1} is taken as 1; {2} changes that", info.name,
                   declaredShape(info), symbol.empty() ? "--shape" : "--dim " + symbol + "=N"));
}

std::string adviceOnDeclaredZero(const Input &input) {
  auto shapeOption = [&](StringRef zero) {
    auto sizes =
        map_range(input.shape, [&](int64_t size) { return size == 0 ? zero.str() : itostr(size); });
    return "--shape " + input.name + "=" + join(sizes, "x");
  };
  return formatv("it declares a size of 0; if that stands for unknown, add {0} with a size for N, "
                 "and if the input is empty, add {1}",
                 shapeOption("N"), shapeOption("0"));
}

Expected<std::vector<Input>> resolveInputs(const Graph &graph, const ImportOptions &options,
                                           function_ref<bool(StringRef)> isNeeded,
                                           function_ref<void(std::string)> remark) {
  std::set<StringRef> weights;
  for (const StoredTensor &weight : graph.initializers)
    weights.insert(weight.name);
  std::vector<const ValueInfo *> declared;
  for (const ValueInfo &info : graph.inputs)
    if (!weights.contains(info.name))
      declared.push_back(&info);
  TRY(checkOptions(declared, options));
  erase_if(declared, [&](const ValueInfo *info) { return !isNeeded(info->name); });

  auto placeOf = [](const ValueInfo *info) { return "input '" + info->name + "'"; };
  Symbols symbols = options.dims;
  std::vector<Input> inputs;
  std::vector<size_t> unsettled;
  for (auto [number, info] : enumerate(declared)) {
    inputs.push_back({info->name, info->dtype});
    if (!TRY(errorAt(placeOf(info), applyOptions(*info, options, inputs.back(), symbols))))
      unsettled.push_back(number);
  }
  for (size_t number : unsettled)
    defaultBatch(*declared[number], symbols, remark);
  for (size_t number : unsettled) {
    const ValueInfo *info = declared[number];
    inputs[number].shape = TRY(errorAt(placeOf(info), shapeFromSymbols(*info, symbols)));
    inputs[number].hasDeclaredZero = declaresZero(*info);
  }
  for (auto [info, input] : zip_equal(declared, inputs))
    TRY(errorAt(placeOf(info), checkShape(input.shape)));
  return inputs;
}

} // namespace castnn::onnx
