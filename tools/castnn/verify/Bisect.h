// Finds the node at which a wrong result starts.
#pragma once

#include "compiler/import/onnx/Model.h"

namespace castnn::cli {

enum class Verdict : uint8_t { Agrees, Differs, Unknown };

/// A node that `wrongValue` depends on, whose result differs although those before it agree; null
/// if no node computes `wrongValue`. `probe` judges one value, and is called about log2(nodes)
/// times.
const onnx::GraphNode *findFirstDifference(const onnx::Graph &graph, llvm::StringRef wrongValue,
                                           llvm::function_ref<Verdict(llvm::StringRef)> probe);

} // namespace castnn::cli
