// Gives each input of a model its sizes or a value, from the model and the options.
#pragma once

#include "compiler/import/onnx/InputPorts.h"

namespace castnn::onnx {

struct Input {
  /// The bounds of its sizes.
  Shape shape() const;

  std::string name;
  DType dtype;
  SizeExprs sizes;
  /// From `--const`: all the elements, or a scalar to fill the shape with.
  std::optional<TensorData> value;
  /// Whether a size of 0 comes from the model, and no option confirms it.
  bool hasDeclaredZero = false;
  std::optional<PortPart> part;
};

/// Names the options that say whether a declared size of 0 is unknown or empty.
std::string adviceOnDeclaredZero(const Input &input);

/// The inputs that are no weights, in the model's order.
std::vector<const ValueInfo *> declaredInputs(const Graph &graph);

/// The ports of those that `isNeeded`. Fails if an option names something that the model lacks.
llvm::Expected<std::vector<Input>> resolveInputs(const Graph &graph, const ImportOptions &options,
                                                 llvm::function_ref<bool(llvm::StringRef)> isNeeded,
                                                 llvm::function_ref<void(std::string)> remark);

} // namespace castnn::onnx
