// The softmax that other operators contain.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// Both work along the last axis.
Tensor softmax(Node &node, const Tensor &rows);
Tensor logSoftmax(Node &node, const Tensor &x);

} // namespace castnn::onnx
