// Reads a bundle's NAME.json.
#pragma once

#include "compiler/import/onnx/TensorData.h"
#include "targets/bundle/Plan.h"

namespace castnn::cli {

/// The model as compiled for one target and one set of input shapes, or of their ranges.
struct Variant {
  bool hasRanges() const {
    return llvm::any_of(inputs, [](const TensorInfo &input) { return !input.sizes.empty(); });
  }

  std::string target;
  int64_t arenaBytes = 0;
  /// Whether the data decides any size within the model.
  bool hasSizesFromData = false;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<OperationInfo> kernels;
};

struct DecoderManifest {
  int64_t capacity = 0;
  /// The numbers of those that are 1 x tokens x ...; at least one.
  std::vector<uint64_t> tokenInputs;
};

/// A bundle, and one of its models.
struct Manifest {
  std::string folder;
  std::string name;
  /// The others in `folder` that make up the bundle.
  std::vector<std::string> files;
  int64_t weightBytes = 0;
  /// Empty if the libraries are for whatever their compiler built for.
  std::string platform;
  /// Empty unless the models have names.
  std::vector<std::string> modelNames;

  /// The one that the rest describes.
  std::string modelName;
  std::optional<DecoderManifest> decoder;
  /// Some of those that the model knows.
  std::vector<std::string> exampleStrings;
  /// The first target, with the largest sizes.
  Variant overall;
  /// At least one.
  std::vector<Variant> variants;
};

/// Whether `path` stands for a bundle, as opposed to a model.
bool isBundlePath(llvm::StringRef path);

/// `path` is a manifest, or a folder that holds one. With no `model` it takes the first.
llvm::Expected<Manifest> readManifest(llvm::StringRef path, llvm::StringRef model = "");

} // namespace castnn::cli
