// ONNX has no atan2, so exporters write a spectrum's phase as `Atan(imaginary / real)`. Where a bin
// is 0 in exact arithmetic, any other transform leaves rounding noise there, and gives an arbitrary
// but finite phase. castnn's may cancel exactly. Such a bin gets the phase 0, as from `atan2`.
#pragma once

#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

/// Notes that `x` is the result of a Fourier transform, and gives it.
Tensor markedAsSpectrum(const Tensor &x);

/// The arctangent of `x`, if that is a quotient of two parts of such results; else null.
Tensor phaseOf(TensorBuilder &builder, const Tensor &x);

} // namespace castnn::onnx
