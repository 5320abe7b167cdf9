// The types that no target computes with: floats of 8 bits or fewer, and integers of fewer than 8.
// An element's *code* is its bits, as an unsigned `i8`.
#pragma once

#include "compiler/import/tensors/Types.h"

namespace castnn::onnx {

inline bool isNarrow(DType dtype) { return bitsOf(dtype) < (isFloat(dtype) ? 16 : 8); }

/// From a code to the type that `dtype` is computed in, and back. Integers wrap.
Val decodeNarrow(Val code, DType dtype);
Val encodeNarrow(Val element, DType dtype, NarrowRounding rounding);

/// The code at `at`, where the last axis of `bytes` packs codes of `bits`, the first lowest.
Val readPacked(ElementBuilder &b, const Tensor &bytes, ArrayRef<Index> at, int64_t bits);

} // namespace castnn::onnx
