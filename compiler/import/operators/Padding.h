// Pads a tensor with one value; shared by Pad and CenterCropPad.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// A tensor of `sizes` in which `x` starts at `before`, which cuts it if negative. The rest is
/// `padding`. Along an axis that is padded or cut, no size depends on the data.
Tensor padWith(TensorBuilder &builder, const Tensor &x, ArrayRef<SizeExpr> before,
               const Sizes &sizes, ElementBody padding);

} // namespace castnn::onnx
