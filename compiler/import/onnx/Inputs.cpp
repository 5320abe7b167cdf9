// Applies --shape, --dim and --const.
#include "compiler/import/onnx/Inputs.h"

#include "compiler/import/onnx/GivenValues.h"
#include "compiler/import/onnx/UnknownSizes.h"
#include "compiler/support/Errors.h"
#include "compiler/support/ShellWord.h"
#include "compiler/support/Suggestion.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace llvm;

namespace castnn::onnx {

namespace {

/// The sizes that have names, and the symbols that stand for those which vary.
class Symbols {
public:
  explicit Symbols(const ImportOptions &options) {
    for (const auto &[name, range] : options.dims)
      named.emplace(name, fresh(range));
  }

  SizeExpr fresh(SizeRange range) { return SizeExpr::symbol(range.varies() ? count++ : 0, range); }

  NamedSizes named;

private:
  unsigned count = 0;
};

} // namespace

Shape Input::shape() const {
  return Shape(map_range(sizes, [](const SizeExpr &size) { return size.max(); }));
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
      if (isNamed(dim))
        symbols.insert(dim.symbol);
  }
  TRY(checkNames("--shape", options.shapes, "input", names));
  TRY(checkNames("--const", options.consts, "input", names));
  TRY(checkNames("--state", options.states, "input", names));
  TRY(checkNames("--camera", options.cameras, "input", names));
  if (options.dims.contains("?"))
    return makeError("--dim: '?' stands for a size with no name, which only --shape can give");
  return checkNames("--dim", options.dims, "symbolic size", symbols);
}

/// Checks a shape that the user gave, and lets it decide the symbols in it for other inputs. Axes
/// of different inputs that have one name and one range have one size.
static Expected<SizeExprs> applyShape(const ValueInfo &info, ArrayRef<SizeRange> shape,
                                      Symbols &symbols) {
  auto agrees = [](auto pair) {
    auto [declared, range] = pair;
    return declared.size <= 0 || range == declared.size;
  };
  std::vector<Dimension> dims = info.shape.value_or(std::vector<Dimension>(shape.size()));
  if (info.shape && (dims.size() != shape.size() || !all_of(zip(dims, shape), agrees)))
    return makeError("the shape [{0}] was given, but the model declares {1}",
                     join(map_range(shape, [](SizeRange range) { return range.str(); }), ", "),
                     declaredShape(info));
  SizeExprs sizes;
  for (auto [declared, range] : zip_equal(dims, shape)) {
    auto known = symbols.named.find(declared.symbol);
    bool isShared = known != symbols.named.end() && known->second.asSymbol() &&
                    !is_contained(sizes, known->second) && known->second.symbolRange() == range;
    sizes.push_back(isShared ? known->second : symbols.fresh(range));
    if (isNamed(declared))
      symbols.named.emplace(declared.symbol, sizes.back());
  }
  return sizes;
}

/// Reads the input's options; the result says whether they settle its shape.
static Expected<bool> applyOptions(const ValueInfo &info, const ImportOptions &options,
                                   Input &input, Symbols &symbols) {
  if (!info.isTensor)
    return makeError("an input must be a tensor, a sequence of tensors, or an optional of either");
  if (auto text = options.consts.find(info.name); text != options.consts.end())
    input.value = TRY(errorAt("--const", readConstant(info, text->second)));
  auto given = options.shapes.find(info.name);
  bool isGiven = given != options.shapes.end();
  ShapeRange shape;
  // One number fills whatever shape the input has, and is a scalar if nothing gives that.
  if (input.value && (!input.value->shape.empty() || (!info.shape && !isGiven)))
    shape.assign(input.value->shape.begin(), input.value->shape.end());
  else if (isGiven)
    shape = given->second;
  else
    return false;
  if (isGiven && given->second != shape)
    return makeError("--shape gives {0}, but --const gives {1}", shapeOption(given->second),
                     shapeOption(shape));
  input.sizes = TRY(applyShape(info, shape, symbols));
  return true;
}

/// Nothing for each size that is unknown. The first is 1, unless it has a name.
static SmallVector<std::optional<SizeExpr>> sizesFromSymbols(const ValueInfo &info,
                                                             const Symbols &symbols) {
  SmallVector<std::optional<SizeExpr>> sizes;
  for (const Dimension &dim : *info.shape) {
    auto symbol = symbols.named.find(dim.symbol);
    if (dim.size >= 0)
      sizes.emplace_back(dim.size);
    else if (symbol != symbols.named.end())
      sizes.emplace_back(symbol->second);
    else
      sizes.push_back(sizes.empty() ? std::optional<SizeExpr>(1) : std::nullopt);
  }
  return sizes;
}

/// A run learns each symbol from the shape of an input that it gets.
static Error checkSymbolsAreGiven(ArrayRef<Input> inputs) {
  auto gives = [&](const SizeExpr &size) {
    return !size.varies() || any_of(inputs, [&](const Input &input) {
      return !input.value && is_contained(input.sizes, size);
    });
  };
  for (const Input &input : inputs)
    if (!all_of(input.sizes, gives))
      return makeError("input '{0}' is fixed by --const, so its sizes can vary only with those of "
                       "another input",
                       input.name);
  return Error::success();
}

/// An unknown first size is taken for a batch of one. Gives the note that says so, if any.
static std::optional<std::string> defaultBatch(const ValueInfo &info, Symbols &symbols) {
  if (!info.shape || info.shape->empty() || info.shape->front().size >= 0)
    return std::nullopt;
  std::string symbol = isNamed(info.shape->front()) ? info.shape->front().symbol : "";
  if (!symbol.empty() && !symbols.named.emplace(symbol, 1).second)
    return std::nullopt;
  return formatv("input '{0}': the first size of {1} is taken as 1; {2} changes that", info.name,
                 declaredShape(info),
                 symbol.empty() ? "--shape" : "--dim " + shellWord(symbol + "=1..8"));
}

/// Gives `inputs` the default batch, unless that still leaves a size unknown.
static Error settleSymbols(ArrayRef<const ValueInfo *> inputs, const ImportOptions &options,
                           Symbols &symbols, function_ref<void(std::string)> remark) {
  for (const ValueInfo *info : inputs)
    if (info->mapPart && !symbols.named.contains(info->shape->front().symbol))
      symbols.named.emplace(info->shape->front().symbol,
                            symbols.fresh({0, info->mapPart->mostEntries}));
  const NamedSizes given = symbols.named;
  std::vector<std::string> notes;
  for (const ValueInfo *info : inputs)
    if (std::optional<std::string> note = defaultBatch(*info, symbols))
      notes.push_back(*note);
  for (const ValueInfo *info : inputs)
    if (!info->shape || is_contained(sizesFromSymbols(*info, symbols), std::nullopt))
      return refuseUnknownSizes(inputs, given, options);
  for (const std::string &note : notes)
    remark(note);
  return Error::success();
}

std::string adviceOnDeclaredZero(const Input &input) {
  auto option = [&](SizeRange zero) {
    ShapeRange shape;
    for (const SizeExpr &size : input.sizes)
      shape.push_back(size == 0 ? zero : size.symbolRange());
    return "--shape " + shellWord(input.name + "=" + shapeOption(shape));
  };
  const SizeRange example = exampleRange(count(input.sizes, SizeExpr(0)));
  const bool mayVary = !input.value && bitsOf(input.dtype) >= 8;
  return formatv("it declares a size of 0; add an option such as {0} if that stands for unknown, "
                 "or {1} if the input is empty",
                 option(mayVary ? example : example.high), option(0));
}

std::vector<const ValueInfo *> declaredInputs(const Graph &graph) {
  std::set<StringRef> weights;
  for (const StoredTensor &weight : graph.initializers)
    weights.insert(weight.name);
  std::vector<const ValueInfo *> declared;
  for (const ValueInfo &info : graph.inputs)
    if (!weights.contains(info.name))
      declared.push_back(&info);
  return declared;
}

Expected<std::vector<Input>> resolveInputs(const Graph &graph, const ImportOptions &options,
                                           function_ref<bool(StringRef)> isNeeded,
                                           function_ref<void(std::string)> remark) {
  std::vector<InputPort> ports;
  for (const ValueInfo *input : declaredInputs(graph))
    append_range(ports, portsOf(*input, options));
  TRY(checkOptions(to_vector_of<const ValueInfo *>(make_pointer_range(ports)), options));
  erase_if(ports, [&](const InputPort &port) { return !isNeeded(port.wholeName()); });
  auto declared = to_vector_of<const ValueInfo *>(make_pointer_range(ports));

  auto placeOf = [](const ValueInfo *info) { return "input '" + info->name + "'"; };
  Symbols symbols(options);
  std::vector<Input> inputs;
  std::vector<size_t> unsettled;
  for (auto [number, info] : enumerate(declared)) {
    inputs.push_back({.name = info->name, .dtype = info->dtype, .part = ports[number].part});
    if (!TRY(errorAt(placeOf(info), applyOptions(*info, options, inputs.back(), symbols))))
      unsettled.push_back(number);
  }
  for (size_t number : unsettled)
    if (ports[number].part && ports[number].part->role == PartRole::Stack)
      remark(noteOnStack(ports[number]));
  TRY(settleSymbols(map_to_vector(unsettled, [&](size_t number) { return declared[number]; }),
                    options, symbols, remark));
  for (size_t number : unsettled) {
    for (const std::optional<SizeExpr> &size : sizesFromSymbols(*declared[number], symbols))
      inputs[number].sizes.push_back(size.value_or(0));
    inputs[number].hasDeclaredZero = declaresZero(*declared[number]);
  }
  for (auto [info, input] : zip_equal(declared, inputs))
    TRY(errorAt(placeOf(info), checkShape(input.shape())));
  TRY(checkSymbolsAreGiven(inputs));
  return inputs;
}

} // namespace castnn::onnx
