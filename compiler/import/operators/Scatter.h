// ScatterElements and ScatterND. An index out of range fails the run.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

Expected<Results> scatterElements(Node &node);
Expected<Results> scatterND(Node &node);

} // namespace castnn::onnx
