// An input that is a map becomes two vectors, `NAME.keys` and `NAME.values`. Their size is the
// symbol `NAME.entries`. DictVectorizer and CastMap then have those as their two operands.
#pragma once

#include "compiler/import/onnx/Model.h"

namespace castnn::onnx {

/// Leaves a map as it is if anything but those two operators and Identity uses it.
void splitMapInputs(Graph &graph);

} // namespace castnn::onnx
