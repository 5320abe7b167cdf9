// Reads a bundle's NAME.json.
#include "tools/castnn/common/Manifest.h"

#include "compiler/support/Errors.h"
#include "compiler/support/JsonFile.h"
#include "targets/bundle/BundleWriter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace json = llvm::json;
namespace fs = llvm::sys::fs;

// LLVM finds each `fromJSON` in the namespace of the type that it fills.
namespace castnn {

/// An entry of an input's "ranges".
static bool fromJSON(const json::Value &value, SizeExpr &size, json::Path path) {
  json::ObjectMapper fields(value, path);
  SizeRange range;
  int64_t symbol = -1;
  if (!fields || !fields.map("low", range.low) || !fields.map("high", range.high) ||
      !fields.map("step", range.step) || !fields.mapOptional("symbol", symbol))
    return false;
  if (range.low < 0 || range.high > INT32_MAX || range.step < 1 || !range.contains(range.low) ||
      !range.contains(range.high) || (range.varies() && symbol < 0)) {
    path.report("expected a range of sizes");
    return false;
  }
  size = range.varies() ? SizeExpr::symbol(symbol, range) : SizeExpr(range.low);
  return true;
}

static bool fromJSON(const json::Value &value, PortPart &part, json::Path path) {
  json::ObjectMapper fields(value, path);
  std::string name;
  if (!fields || !fields.map("of", part.whole) || !fields.map("role", name) ||
      !fields.mapOptional("axis", part.axis))
    return false;
  const std::optional<PartRole> role = enumNamed<PartRole>(name);
  if (!role || part.axis < 0) {
    path.report("expected a part of a sequence or an optional");
    return false;
  }
  part.role = *role;
  return true;
}

static bool fromJSON(const json::Value &value, TensorInfo &tensor, json::Path path) {
  json::ObjectMapper fields(value, path);
  if (!fields || !fields.map("name", tensor.name) || !fields.map("dtype", tensor.dtype) ||
      !fields.map("shape", tensor.shape) || !fields.mapOptional("ranges", tensor.sizes) ||
      !fields.map("part", tensor.part))
    return false;
  if (tensor.sizes.empty() || tensor.sizes.size() == tensor.shape.size())
    return true;
  path.field("ranges").report("expected one for each axis");
  return false;
}

static bool fromJSON(const json::Value &value, OperationInfo &kernel, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("name", kernel.name) && fields.map("nodes", kernel.nodes) &&
         fields.map("algorithm", kernel.algorithm) && fields.mapOptional("flops", kernel.flops) &&
         fields.mapOptional("bytes_moved", kernel.bytesMoved);
}

} // namespace castnn

namespace castnn::cli {

static bool fromJSON(const json::Value &value, Variant &variant, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("target", variant.target) &&
         fields.map("arena_bytes", variant.arenaBytes) && fields.map("inputs", variant.inputs) &&
         fields.mapOptional("sizes_from_data", variant.hasSizesFromData) &&
         fields.map("outputs", variant.outputs) && fields.map("kernels", variant.kernels);
}

static bool fromJSON(const json::Value &value, DecoderManifest &decoder, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("capacity", decoder.capacity) &&
         fields.map("token_inputs", decoder.tokenInputs);
}

static bool readModel(const json::Value &value, Manifest &manifest, json::Path path) {
  json::ObjectMapper fields(value, path);
  if (!fields || !fromJSON(value, manifest.overall, path) ||
      !fields.mapOptional("variants", manifest.variants) ||
      !fields.mapOptional("example_strings", manifest.exampleStrings) ||
      !fields.map("decoder", manifest.decoder))
    return false;
  if (manifest.variants.empty())
    manifest.variants = {manifest.overall};
  if (!manifest.decoder)
    return true;
  // A decoder's variants are the steps that its session takes, and not the caller's choices.
  for (Variant &variant : manifest.variants)
    variant.inputs = manifest.overall.inputs;
  const std::vector<TensorInfo> &inputs = manifest.overall.inputs;
  const std::vector<uint64_t> &numbers = manifest.decoder->tokenInputs;
  auto hasTokens = [&](uint64_t input) {
    return input < inputs.size() && inputs[input].shape.size() >= 2;
  };
  if (!numbers.empty() && llvm::all_of(numbers, hasTokens))
    return true;
  path.field("decoder").report("expected the inputs that take tokens");
  return false;
}

/// Leaves `modelName` empty if no model is called `wanted`.
static bool readBundle(const json::Value &value, llvm::StringRef wanted, Manifest &manifest,
                       json::Path path) {
  json::ObjectMapper fields(value, path);
  if (!fields || !fields.map("name", manifest.name) ||
      !fields.map("weight_bytes", manifest.weightBytes) ||
      !fields.mapOptional("platform", manifest.platform) ||
      !fields.mapOptional("files", manifest.files))
    return false;
  const json::Array *models = value.getAsObject()->getArray("models");
  if (!models || models->empty())
    return readModel(value, manifest, path);
  json::Path list = path.field("models");
  for (auto [number, model] : llvm::enumerate(*models)) {
    json::Path place = list.index(number);
    json::ObjectMapper entry(model, place);
    std::string &name = manifest.modelNames.emplace_back();
    if (!entry || !entry.map("name", name))
      return false;
    if (name.empty() || !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; })) {
      place.field("name").report("expected a C identifier");
      return false;
    }
    if (!manifest.modelName.empty() || (!wanted.empty() && name != wanted))
      continue;
    manifest.modelName = name;
    if (!readModel(model, manifest, place))
      return false;
  }
  return true;
}

static llvm::Expected<std::string> findManifest(llvm::StringRef folder) {
  std::vector<std::string> found;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    llvm::StringRef stem = entry->path();
    if (stem.consume_back(".json") && fs::exists(stem + ".h"))
      found.push_back(entry->path());
  }
  if (found.empty())
    return makeError("{0}: this folder holds no bundle", folder);
  if (found.size() > 1)
    return makeError("{0} holds several bundles; name one, such as {1}", folder, found[0]);
  return found[0];
}

bool isBundlePath(llvm::StringRef path) {
  return path.ends_with(".json") || fs::is_directory(path);
}

llvm::Expected<Manifest> readManifest(llvm::StringRef path, llvm::StringRef model) {
  std::string file = fs::is_directory(path) ? TRY(findManifest(path)) : path.str();
  json::Value value = TRY(parseFile(file, parseJsonObject));
  Manifest manifest;
  json::Path::Root root("the manifest");
  if (!readBundle(value, model, manifest, root))
    return errorAt(file, root.getError());
  if (value.getAsObject()->getInteger("format") != 1)
    return makeError("{0}: this release of castnn reads format 1 only", file);
  if (llvm::Error error = checkBundleName(manifest.name))
    return errorAt(file, std::move(error));
  if (!model.empty() && manifest.modelName != model)
    return makeError("{0} has no model '{1}'; {2}", file, model,
                     manifest.modelNames.empty()
                         ? "leave out --model"
                         : "it has " + llvm::join(manifest.modelNames, ", "));

  llvm::StringRef parent = llvm::sys::path::parent_path(file);
  manifest.folder = parent.empty() ? "." : parent;
  return manifest;
}

} // namespace castnn::cli
