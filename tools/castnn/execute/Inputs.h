// The tensors that a model is run on: from files, or made up.
#pragma once

#include "compiler/import/onnx/Model.h"
#include "tools/castnn/common/Manifest.h"
#include "tools/castnn/common/ModelOptions.h"

namespace castnn::cli {

class Inputs {
public:
  /// Adds `--input`, and `--seed` if inputs that are not given are to be random.
  void addOptions(OptionTable &table, bool randomByDefault);

  /// Gives the input `name` a file; with no name, the next input that has none.
  void add(llvm::StringRef name, llvm::StringRef path);
  size_t fileCount() const { return given.size(); }
  std::vector<std::string> files() const {
    std::vector<std::string> paths;
    for (const Given &input : given)
      paths.push_back(input.path);
    return paths;
  }
  /// After `bind`.
  bool hasFile(llvm::StringRef name) const { return find(name) != nullptr; }
  int64_t randomSeed() const { return seed; }
  /// Makes an input without a file an error.
  void forbidRandom() { randomByDefault = false; }

  /// Reads the files. If `options` are for a model and not a bundle, they gain the files' shapes
  /// for the sizes that the model leaves unknown.
  llvm::Error load(CompileOptions &options);

  /// The tensors in the bundle's order, checked against its types and shapes.
  llvm::Expected<std::vector<onnx::TensorData>> bind(const Manifest &manifest);

private:
  struct Given {
    std::string name, path;
    onnx::TensorData tensor;
  };

  /// Checks the names that were given, and fills in the others.
  llvm::Error assignNames(llvm::ArrayRef<llvm::StringRef> names);
  const Given *find(llvm::StringRef name) const;
  bool fits(const Variant &variant) const;

  std::vector<Given> given;
  bool randomByDefault = false;
  int64_t seed = 0;
};

} // namespace castnn::cli
