// Vectors of 16-bit floats with SIMD128; castnn_portable_16bit.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

/// The low eight bytes count.
using vh = v128_t;

CASTNN_INLINE vh vh_load(const int16_t *from) { return wasm_v128_load64_zero(from); }
CASTNN_INLINE void vh_store(int16_t *to, vh a) { wasm_v128_store64_lane(to, a, 0); }

CASTNN_INLINE vi vi_widen_uint16(vh a) { return wasm_i32x4_extend_low_i16x8(a); }
CASTNN_INLINE vh vh_truncate(vi a) { return wasm_i16x8_shuffle(a, a, 0, 2, 4, 6, 0, 2, 4, 6); }

#include "castnn_software_f16.h"

#include "castnn_16bit_lanes.h"
