// A bundle makes no new strings and reads no text. The result of a node that does so becomes an
// input of the model if `--shape` names it, and the caller then computes it.
#pragma once

#include "compiler/import/onnx/ImportOptions.h"
#include "compiler/import/onnx/Model.h"

namespace castnn::onnx {

/// The type of that output of `node` as an input; `Undefined` if it cannot become one.
DType callerValueType(const GraphNode &node, size_t output);

/// Makes inputs of the values that `options` give shapes. The inputs that only they needed leave
/// both the graph and the options.
llvm::Error takeCallerValues(Graph &graph, ImportOptions &options);

} // namespace castnn::onnx
