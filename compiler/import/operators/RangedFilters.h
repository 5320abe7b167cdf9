// Convolutions whose weights have sizes that vary. No kernel can pack those, so each result is a
// reduction over the channels and taps that a run has.
#pragma once

#include "compiler/import/operators/Window.h"

namespace castnn::onnx {

/// As `convolve`.
Tensor reduceWindows(TensorBuilder &builder, const Tensor &x, const Tensor &filter,
                     const Window &window, int64_t groups, WindowEpilogue epilogue);
/// ConvTranspose, whose `filter` is C x O/groups x taps.
Tensor reduceTransposedWindows(TensorBuilder &builder, const Tensor &x, const Tensor &filter,
                               const Window &window, int64_t groups, WindowEpilogue epilogue);

} // namespace castnn::onnx
