// The low-bit types, which no target computes with: minifloats (fp8, fp6, fp4), int4 and int2.
// An element's *code* is its bits, as an unsigned `i8`.
#pragma once

#include "compiler/import/tensors/Types.h"

namespace castnn::onnx {

inline bool isLowBit(DType dtype) { return bitsOf(dtype) < (isFloat(dtype) ? 16 : 8); }

/// From a code to the type that `dtype` is computed in, and back. Integers wrap.
Val decodeLowBit(Val code, DType dtype);
Val encodeLowBit(Val element, DType dtype, MinifloatRounding rounding);

/// The code at `at`, where the last axis of `bytes` packs codes of `bits`, the first lowest.
Val readPacked(ElementBuilder &b, const Tensor &bytes, ArrayRef<Index> at, int64_t bits);

} // namespace castnn::onnx
