// Finds the values at which `--output` can end a model before a node that castnn cannot import.
#pragma once

#include "compiler/import/onnx/Model.h"

namespace castnn::onnx {

/// Advice to append to the message about that node, or nothing if the model has nothing to compute
/// before it. `isSupported` is asked about the graph's own nodes.
std::string adviceToEndBefore(const Graph &graph, const GraphNode &node,
                              llvm::function_ref<bool(const GraphNode &)> isSupported);

} // namespace castnn::onnx
