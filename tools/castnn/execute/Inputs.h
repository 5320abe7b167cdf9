// The tensors that a model is run on: from files, or made up.
#pragma once

#include "compiler/import/onnx/InputPorts.h"
#include "tools/castnn/common/ModelOptions.h"
#include "tools/castnn/execute/Composites.h"
#include "tools/castnn/execute/InputShapes.h"

#include <set>

namespace castnn::cli {

class Inputs {
public:
  /// Adds `--input`, and `--seed` and `--input-shape` if inputs that are not given are to be
  /// random.
  void addOptions(OptionTable &table, bool randomByDefault);

  /// Gives the input `name` a file; with no name, the next input that has none.
  void add(llvm::StringRef name, llvm::StringRef path);
  /// Whether any input has a file or a shape.
  bool fixesAShape() const { return !given.empty() || !chosenShapes.empty(); }
  std::vector<std::string> files() const {
    std::vector<std::string> paths;
    for (const Given &input : given)
      paths.push_back(input.path);
    return paths;
  }
  /// After `bind`.
  bool hasFile(llvm::StringRef name) const { return find(name) != nullptr; }
  /// After `bind`: those of the files, and those that `--input-shape` gives.
  InputShapes givenShapes() const;
  int64_t randomSeed() const { return seed; }
  /// Makes an input without a file an error.
  void forbidRandom() { randomByDefault = false; }

  /// Reads the files. If `options` are for a model and not a bundle, they gain the given shapes
  /// for the sizes that the model and they leave unknown.
  llvm::Error load(CompileOptions &options);

  /// The tensors in the bundle's order, checked against its types and shapes. Random ones have
  /// typical sizes, unless a given shape says otherwise.
  llvm::Expected<std::vector<onnx::TensorData>> bind(const Manifest &manifest);
  /// After `bind`: the files' tensors, and random ones of these shapes.
  llvm::Expected<std::vector<onnx::TensorData>> tensorsAt(const Manifest &manifest,
                                                          const InputShapes &shapes) const;

private:
  struct Given {
    std::string name, path;
    onnx::TensorData tensor;
    /// In place of `tensor`, until `bind` has spread it over the bundle's ports.
    std::optional<Composite> composite;
  };

  /// Checks the names that were given, and fills in the others.
  llvm::Error assignNames(llvm::ArrayRef<onnx::InputPort> ports);
  /// The same for a model, whose sequences get the ports that suit the files.
  llvm::Expected<std::vector<onnx::InputPort>> choosePorts(llvm::ArrayRef<onnx::ValueInfo> declared,
                                                           ImportOptions &import);
  /// Gives one composite's parts their tensors. An optional with no file is absent, unless inputs
  /// are random.
  llvm::Error spreadComposite(llvm::ArrayRef<TensorInfo> parts);
  const Given *find(llvm::StringRef name) const;
  llvm::Error convertFile(llvm::StringRef name, onnx::DType dtype);
  llvm::Error checkChosenShapes(const Manifest &manifest) const;

  std::vector<Given> given;
  /// Those of an absent optional, which a run takes and ignores.
  std::set<std::string> unusedParts;
  InputShapes chosenShapes;
  bool randomByDefault = false;
  int64_t seed = 0;
};

} // namespace castnn::cli
