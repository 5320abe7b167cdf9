// Finds the largest or smallest elements of each row, in order.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// The positions of the first `k` elements along the last axis of `x`, in falling order if
/// `largest`. NaN counts as the largest, and equal elements keep their order.
Tensor topPositions(TensorBuilder &builder, const Tensor &x, const Size &k, bool largest);

/// The largest or smallest element of each whole block of `length` along the last axis.
Tensor extremesOfBlocks(TensorBuilder &builder, const Tensor &x, int64_t length, bool largest);

} // namespace castnn::onnx
