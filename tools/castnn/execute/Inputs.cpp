// The tensors that a model is run on: from files, or made up.
#include "tools/castnn/execute/Inputs.h"

#include "compiler/import/onnx/TensorFile.h"
#include "compiler/support/Errors.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/ModelSummary.h"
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
static llvm::Expected<onnx::TensorData> randomTensor(const TensorInfo &info,
                                                     std::mt19937_64 &random) {
  onnx::DType dtype = onnx::dtypeNumbered(info.dtype);
  size_t size = TRY(onnx::byteCount(dtype, info.shape));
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
  return onnx::TensorData{dtype, Shape(info.shape.begin(), info.shape.end()),
                          onnx::Bytes::own(std::move(bytes))};
}

static bool allows(const onnx::ValueInfo &input, llvm::ArrayRef<int64_t> shape) {
  return !input.shape || llvm::equal(*input.shape, shape, [](const auto &declared, int64_t size) {
    return declared.size <= 0 || declared.size == size;
  });
}

void Inputs::addOptions(OptionTable &table, bool random) {
  randomByDefault = random;
  table.add("--input [INPUT=]FILE",
            "A .npy or TensorProto .pb file for an input; without a name, for the next one. Its "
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
  if (random)
    table.add("--seed N", "For the random values of inputs that are not given.", seed, 0,
              INT64_MAX);
}

void Inputs::add(StringRef name, StringRef path) { given.push_back({name.str(), path.str()}); }

const Inputs::Given *Inputs::find(StringRef name) const {
  auto found = llvm::find_if(given, [&](const Given &input) { return input.name == name; });
  return found == given.end() ? nullptr : &*found;
}

Error Inputs::assignNames(llvm::ArrayRef<StringRef> names) {
  std::string listing = "the inputs are: " + llvm::join(names, ", ");
  for (Given &input : given) {
    if (!input.name.empty() && !llvm::is_contained(names, input.name))
      return makeError("there is no input '{0}'{1}\n{2}", input.name, suggestion(input.name, names),
                       listing);
    if (!input.name.empty())
      continue;
    const StringRef *open = llvm::find_if(names, [&](StringRef name) { return !find(name); });
    if (open == names.end())
      return makeError("no input is left for {0}; {1}", input.path, listing);
    input.name = *open;
  }
  return Error::success();
}

Error Inputs::load(CompileOptions &options) {
  for (Given &input : given)
    input.tensor = TRY(onnx::readTensorFile(input.path));
  if (given.empty() || isBundlePath(options.modelPath))
    return Error::success();

  const ImportOptions &first = options.imports.front();
  std::vector<onnx::ValueInfo> declared = TRY(summarizeModel(options.modelPath)).inputs;
  std::erase_if(declared, [&](const auto &input) { return first.consts.contains(input.name); });
  TRY(assignNames(
      llvm::map_to_vector(declared, [](auto &input) { return StringRef(input.name); })));
  for (const onnx::ValueInfo &input : declared) {
    const Given *file = find(input.name);
    if (!file || first.cameras.contains(input.name))
      continue;
    if (file->tensor.dtype != input.dtype || !allows(input, file->tensor.shape))
      return makeError("{0} holds {1}, but input '{2}' takes {3}", file->path,
                       describeTensor(file->tensor.dtype, file->tensor.shape), input.name,
                       describeValue(input));
    if (options.imports.size() == 1)
      options.imports[0].shapes.try_emplace(input.name, file->tensor.shape.begin(),
                                            file->tensor.shape.end());
  }
  return Error::success();
}

bool Inputs::fits(const Variant &variant) const {
  return llvm::all_of(variant.inputs, [&](const TensorInfo &info) {
    const Given *file = find(info.name);
    return !file || llvm::equal(file->tensor.shape, info.shape);
  });
}

llvm::Expected<std::vector<onnx::TensorData>> Inputs::bind(const Manifest &manifest) {
  TRY(assignNames(llvm::map_to_vector(
      manifest.overall.inputs, [](const TensorInfo &info) { return StringRef(info.name); })));
  auto fitting = llvm::find_if(manifest.variants, [&](const Variant &v) { return fits(v); });
  const Variant &variant = fitting == manifest.variants.end() ? manifest.variants[0] : *fitting;

  std::mt19937_64 random(seed);
  std::vector<onnx::TensorData> tensors;
  for (const TensorInfo &info : variant.inputs) {
    onnx::DType dtype = onnx::dtypeNumbered(info.dtype);
    const Given *file = find(info.name);
    if (!file && !randomByDefault)
      return makeError("input '{0}' takes {1}; add --input '{0}=FILE.npy'", info.name,
                       describeTensor(dtype, info.shape));
    tensors.push_back(file ? file->tensor : TRY(randomTensor(info, random)));
    // Among several sets of shapes, the bundle's own message is better: it lists them.
    const onnx::TensorData &tensor = tensors.back();
    bool shapeFits = manifest.variants.size() > 1 ? tensor.shape.size() == info.shape.size()
                                                  : llvm::equal(tensor.shape, info.shape);
    if (file && (tensor.dtype != dtype || !shapeFits))
      return makeError("{0} holds {1}, but input '{2}' takes {3}", file->path,
                       describeTensor(tensor.dtype, tensor.shape), info.name,
                       describeTensor(dtype, info.shape));
  }
  return tensors;
}

} // namespace castnn::cli
