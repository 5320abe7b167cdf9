// Refuses a model that makes new strings, and says which values its caller can pass in instead.
#pragma once

#include "compiler/import/onnx/Model.h"
#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

/// Fails unless `values` is empty. `outputs` are those that are compiled.
Error refuseCallerValues(const Graph &graph, ArrayRef<std::string> outputs,
                         ArrayRef<CallerValue> values);

} // namespace castnn::onnx
