// Cuts a tensor along an axis; shared by Split and SplitToSequence.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// Fails unless `lengths` add up to the size of `axis`.
Expected<Tensors> splitAxis(TensorBuilder &builder, const Tensor &x, int64_t axis,
                            ArrayRef<int64_t> lengths);

} // namespace castnn::onnx
