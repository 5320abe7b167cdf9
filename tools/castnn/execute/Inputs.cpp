// The tensors that a model is run on: from files, or made up.
#include "tools/castnn/execute/Inputs.h"

#include "compiler/import/onnx/CallerValues.h"
#include "compiler/import/onnx/DecoderInterface.h"
#include "compiler/import/onnx/GivenValues.h"
#include "compiler/import/onnx/Inputs.h"
#include "compiler/import/onnx/Schedule.h"
#include "compiler/import/onnx/StringData.h"
#include "compiler/import/onnx/TensorFile.h"
#include "compiler/import/onnx/UnknownSizes.h"
#include "compiler/support/Errors.h"
#include "compiler/support/ShellWord.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/ModelSummary.h"
#include "tools/castnn/common/Spellings.h"
#include "tools/castnn/execute/Elements.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <random>

using llvm::Error;
using llvm::StringRef;

namespace castnn::cli {

/// Floats are normal. Integers are 0 or 1, which suits indices, masks and flags alike, except that
/// uint8 takes any value, as pixels do.
static llvm::Expected<onnx::TensorData> randomTensor(onnx::DType dtype, const Shape &shape,
                                                     std::mt19937_64 &random) {
  size_t size = TRY(onnx::byteCount(dtype, shape));
  std::normal_distribution<float> normal;
  std::string bytes;
  while (bytes.size() < size) {
    if (dtype == onnx::DType::Float)
      onnx::appendBits(bytes, dtype, std::bit_cast<uint32_t>(normal(random)));
    else if (onnx::isFloat(dtype) && onnx::bitsOf(dtype) > 8)
      onnx::appendNumber(bytes, dtype, std::to_string(normal(random)));
    else
      onnx::appendBits(bytes, dtype, random() % (dtype == onnx::DType::UInt8 ? 256 : 2));
  }
  return onnx::TensorData{dtype, shape, onnx::Bytes::own(std::move(bytes))};
}

/// Mostly `known` ones. The others are few, so that some are equal.
static onnx::TensorData randomStrings(const Shape &shape, llvm::ArrayRef<std::string> known,
                                      std::mt19937_64 &random) {
  static constexpr StringRef others[] = {"", "unknown", "another unknown"};
  constexpr uint64_t oneOtherIn = 8;
  std::vector<StringRef> strings(product(shape));
  for (StringRef &text : strings)
    text = known.empty() || random() % oneOtherIn == 0 ? others[random() % std::size(others)]
                                                       : StringRef(known[random() % known.size()]);
  return onnx::stringTensor(shape, strings);
}

/// The model's inputs, with the values that `--shape` makes inputs.
static llvm::Expected<std::vector<onnx::ValueInfo>> inputsOf(const CompileOptions &options) {
  onnx::Model model = TRY(errorAt(options.modelPath, onnx::readModel(options.modelPath)));
  ImportOptions import = options.imports.front();
  TRY(errorAt(options.modelPath, onnx::takeCallerValues(model.graph, import)));
  std::vector<onnx::ValueInfo> inputs;
  llvm::append_range(inputs, llvm::make_pointee_range(onnx::declaredInputs(model.graph)));
  return inputs;
}

static bool allows(const onnx::ValueInfo &input, llvm::ArrayRef<int64_t> shape) {
  return !input.shape || llvm::equal(*input.shape, shape, [](const auto &declared, int64_t size) {
    return declared.size <= 0 || declared.size == size;
  });
}

/// The range that the options give to the size of this name, if it has one.
static std::optional<SizeRange> rangeNamed(const std::string &symbol, const ImportOptions &import,
                                           llvm::ArrayRef<onnx::ValueInfo> inputs) {
  if (const auto dim = import.dims.find(symbol); dim != import.dims.end())
    return dim->second;
  for (const onnx::ValueInfo &input : inputs)
    if (const auto shape = import.shapes.find(input.name);
        input.shape && shape != import.shapes.end())
      for (auto [dim, range] : llvm::zip(*input.shape, shape->second))
        if (onnx::isNamed(dim) && dim.symbol == symbol)
          return range;
  return std::nullopt;
}

/// Compiles `input` for `shape`, except along the axes that have been given ranges.
static void adoptShape(const onnx::ValueInfo &input, Shape shape, ImportOptions &import,
                       llvm::ArrayRef<onnx::ValueInfo> inputs) {
  if (import.cameras.contains(input.name)) {
    if (shape.size() != 4)
      return;
    shape = {shape[0], shape[3], shape[1], shape[2]};
  }
  if (!allows(input, shape))
    return;
  ShapeRange ranges(shape.begin(), shape.end());
  bool dimsSuffice = input.shape.has_value();
  for (auto [dim, range] :
       llvm::zip(input.shape.value_or(std::vector<onnx::Dimension>()), ranges)) {
    if (dim.size < 0)
      if (const auto named = rangeNamed(dim.symbol, import, inputs); named && named->varies())
        range = *named;
    dimsSuffice &= dim.size > 0 || (range.varies() && import.dims.contains(dim.symbol));
  }
  if (!dimsSuffice)
    import.shapes.try_emplace(input.name, ranges);
}

/// With `--kv-cache`, drops the inputs that the session supplies, and names the one for the tokens.
static llvm::Expected<std::optional<std::string>>
keepCallersInputs(const CompileOptions &options, std::vector<onnx::ValueInfo> &inputs) {
  const ImportOptions &import = options.imports.front();
  if (!import.decoder)
    return std::nullopt;
  TRY(modelsInPhases(options));
  const onnx::Model model = TRY(onnx::readModel(options.modelPath));
  const auto decoder = TRY(onnx::DecoderInterface::of(model.graph, import));
  std::erase_if(inputs, [&](const onnx::ValueInfo &input) {
    return !llvm::is_contained(onnx::namesOf(decoder->remaining.inputs), input.name);
  });
  return decoder->tokens.name;
}

void Inputs::addOptions(OptionTable &table, bool random) {
  randomByDefault = random;
  table.add("--input [INPUT=]FILE",
            "A .npy or ONNX .pb file for an input; without a name, for the next one. Its "
            "shape gives the input's unknown sizes.",
            [this](StringRef value) -> Error {
              auto [name, path] = splitNameAndFile(value);
              if (!value.contains('=') || llvm::sys::fs::exists(value))
                add("", value);
              else if (find(name))
                return usageError("'" + name + "' is given twice");
              else
                add(name, path);
              return Error::success();
            });
  if (!random)
    return;
  table.add("--seed N", "For the random values of inputs that are not given.", seed, 0, INT64_MAX);
  table.addPairs("--input-shape INPUT=SHAPE",
                 "The shape of a random input whose sizes vary, such as ids=1x17. Inputs that "
                 "share a size with it follow.",
                 [this](StringRef name, StringRef text) -> Error {
                   Shape &shape = chosenShapes[name.str()];
                   const std::vector<std::string> sizes = TRY(sizesOfShape(text));
                   for (const StringRef size : sizes)
                     shape.push_back(TRY(parseInteger(size, 0, INT32_MAX)));
                   return Error::success();
                 });
}

void Inputs::add(StringRef name, StringRef path) { given.push_back({name.str(), path.str()}); }

const Inputs::Given *Inputs::find(StringRef name) const {
  auto found = llvm::find_if(given, [&](const Given &input) { return input.name == name; });
  return found == given.end() ? nullptr : &*found;
}

Error Inputs::convertFile(StringRef name, onnx::DType dtype) {
  for (Given &input : given)
    if (input.name == name)
      input.tensor = TRY(errorAt(input.path, onnx::fromNumPyDefault(input.tensor, dtype)));
  return Error::success();
}

Error Inputs::assignNames(llvm::ArrayRef<onnx::InputPort> ports) {
  const auto names = llvm::map_to_vector(ports, [](auto &port) { return StringRef(port.name); });
  std::string listing = "the inputs are: " + llvm::join(names, ", ");
  auto isOpen = [&](const onnx::InputPort &port) {
    const Given *whole = find(port.wholeName());
    const bool isFlag = port.part && port.part->role == PartRole::Present;
    return !isFlag && !find(port.name) && (!whole || !whole->composite);
  };
  for (Given &input : given) {
    auto nameIn = [&](const auto &port) { return input.composite ? port.wholeName() : port.name; };
    const onnx::InputPort *port = llvm::find_if(ports, [&](const onnx::InputPort &each) {
      return input.name.empty() ? isOpen(each) : input.name == nameIn(each);
    });
    if (port == ports.end() && input.name.empty())
      return makeError("no input is left for {0}; {1}", input.path, listing);
    if (port == ports.end())
      return makeError("there is no input '{0}'{1}\n{2}", input.name, suggestion(input.name, names),
                       listing);
    if (input.composite && !port->part)
      return makeError("{0} holds a sequence or an optional, but input '{1}' takes a tensor",
                       input.path, port->name);
    input.name = nameIn(*port);
  }
  for (const std::string &name : llvm::make_first_range(chosenShapes)) {
    if (!llvm::is_contained(names, name))
      return makeError("--input-shape: there is no input '{0}'{1}\n{2}", name,
                       suggestion(name, names), listing);
    if (const Given *file = find(name))
      return makeError("--input-shape: input '{0}' has its shape from {1}", name, file->path);
  }
  return Error::success();
}

Error Inputs::load(CompileOptions &options) {
  for (Given &input : given) {
    input.composite = TRY(readComposite(input.path));
    if (!input.composite)
      input.tensor = TRY(onnx::readTensorFile(input.path));
  }
  if (!fixesAShape() || isBundlePath(options.modelPath))
    return Error::success();

  const ImportOptions &first = options.imports.front();
  std::vector<onnx::ValueInfo> declared = TRY(inputsOf(options));
  std::erase_if(declared, [&](const auto &input) { return first.consts.contains(input.name); });
  const std::optional<std::string> tokens = TRY(keepCallersInputs(options, declared));
  ImportOptions adopted = first;
  const std::vector<onnx::InputPort> ports = TRY(choosePorts(declared, adopted));
  if (options.imports.size() == 1)
    options.imports.front() = adopted;
  declared.assign(ports.begin(), ports.end());
  for (const auto &[name, shape] : givenShapes()) {
    const onnx::ValueInfo &input = *std::ranges::find(declared, name, &onnx::ValueInfo::name);
    const Given *file = find(name);
    if (!first.cameras.contains(name)) {
      TRY(convertFile(name, input.dtype));
      if (file && (file->tensor.dtype != input.dtype || !allows(input, shape)))
        return makeError("{0} holds {1}, but input '{2}' takes {3}", file->path,
                         describeTensor(file->tensor.dtype, shape), name, describeValue(input));
      if (!allows(input, shape))
        return makeError("--input-shape {0}: the input takes {1}", describeShape(name, shape),
                         describeValue(input));
    }
    if (options.imports.size() == 1 && name != tokens)
      adoptShape(input, shape, options.imports.front(), declared);
  }
  return Error::success();
}

InputShapes Inputs::givenShapes() const {
  InputShapes shapes = chosenShapes;
  for (const Given &input : given)
    if (!input.composite)
      shapes.emplace(input.name, input.tensor.shape);
  return shapes;
}

/// The bundle would refuse them too, but only after they have been filled, however large they are.
Error Inputs::checkChosenShapes(const Manifest &manifest) const {
  for (const auto &[name, shape] : chosenShapes) {
    std::vector<std::string> offers;
    bool isAdmitted = false;
    for (const Variant &variant : manifest.variants)
      for (const TensorInfo &input : variant.inputs) {
        if (input.name != name)
          continue;
        isAdmitted |= admits(input, shape);
        if (!llvm::is_contained(offers, describeRanges(input)))
          offers.push_back(describeRanges(input));
      }
    if (!isAdmitted)
      return makeError("--input-shape {0}: the input takes {1}", describeShape(name, shape),
                       llvm::join(offers, " or "));
  }
  return Error::success();
}

llvm::Expected<std::vector<onnx::TensorData>> Inputs::bind(const Manifest &manifest) {
  TRY(assignNames(llvm::map_to_vector<0>(manifest.overall.inputs, [](const TensorInfo &info) {
    return onnx::InputPort{{info.name}, info.part};
  })));
  for (const llvm::ArrayRef<TensorInfo> group : groupPorts(manifest.overall.inputs))
    if (group.front().part)
      TRY(spreadComposite(group));
  TRY(checkChosenShapes(manifest));
  const InputShapes shapes = givenShapes();
  // One with ranges comes first, as it does for `inspect`.
  const Variant &variant =
      *llvm::max_element(manifest.variants, [&](const Variant &lhs, const Variant &rhs) {
        return std::pair(admits(lhs, shapes), lhs.hasRanges()) <
               std::pair(admits(rhs, shapes), rhs.hasRanges());
      });

  for (const TensorInfo &info : variant.inputs) {
    const Given *file = find(info.name);
    if (!file && !randomByDefault && !unusedParts.contains(info.name))
      return makeError("input '{0}' takes {1}; add --input {2}", info.name, describeRanges(info),
                       shellWord(info.name + "=FILE.npy"));
    if (!file)
      continue;
    TRY(convertFile(info.name, onnx::dtypeNumbered(info.dtype)));
    // Among ranges or several sets of shapes, the bundle's own message says more.
    const onnx::TensorData &tensor = file->tensor;
    const bool shapeFits = manifest.variants.size() > 1 || variant.hasRanges()
                               ? tensor.shape.size() == info.shape.size()
                               : admits(info, tensor.shape);
    if (tensor.dtype != onnx::dtypeNumbered(info.dtype) || !shapeFits)
      return makeError("{0} holds {1}, but input '{2}' takes {3}", file->path,
                       describeTensor(tensor.dtype, tensor.shape), info.name, describeRanges(info));
  }
  return tensorsAt(manifest, completeShapes(variant, shapes, typicalSize));
}

llvm::Expected<std::vector<onnx::TensorData>> Inputs::tensorsAt(const Manifest &manifest,
                                                                const InputShapes &shapes) const {
  std::mt19937_64 random(seed);
  std::vector<onnx::TensorData> tensors;
  for (const TensorInfo &info : manifest.overall.inputs) {
    const auto shape = shapes.find(info.name);
    if (shape == shapes.end())
      return makeError(
          "{0}: the manifest's variants have other inputs than the bundle; compile again",
          manifest.folder);
    const Given *file = find(info.name);
    if (!file && info.part && info.part->role == PartRole::Sizes && !tensors.empty()) {
      const int64_t axis = (&info - 1)->part.value_or(PortPart()).axis;
      const Shape &joined = tensors.back().shape;
      tensors.push_back(
          evenSizes(axis < std::ssize(joined) ? joined[axis] : 0, product(shape->second)));
      continue;
    }
    const onnx::DType dtype = onnx::dtypeNumbered(info.dtype);
    if (file)
      tensors.push_back(file->tensor);
    else if (dtype == onnx::DType::String)
      tensors.push_back(randomStrings(shape->second, manifest.exampleStrings, random));
    else
      tensors.push_back(TRY(randomTensor(dtype, shape->second, random)));
  }
  return tensors;
}

} // namespace castnn::cli
