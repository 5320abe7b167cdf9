// Vectors of 16-bit floats with NEON; castnn_portable_16bit.h says what they mean. Every AArch64
// CPU has the conversions.
// SPDX-License-Identifier: MIT-0
#pragma once

CASTNN_INLINE vf vf_from_f16(vh a) { return vcvt_f32_f16(vreinterpret_f16_s16(a)); }
CASTNN_INLINE vh vh_to_f16(vf a) { return vreinterpret_s16_f16(vcvt_f16_f32(a)); }

#include "castnn_16bit_lanes.h"
