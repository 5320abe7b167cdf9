// Vectors of 16-bit floats with AVX2 and F16C; castnn_portable_16bit.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

using vh = __m128i;

CASTNN_VECTOR vh vh_load(const int16_t *from) {
  return _mm_loadu_si128(reinterpret_cast<const vh *>(from));
}
CASTNN_VECTOR void vh_store(int16_t *to, vh a) { _mm_storeu_si128(reinterpret_cast<vh *>(to), a); }

CASTNN_VECTOR vi vi_widen_uint16(vh a) { return _mm256_cvtepi16_epi32(a); }
CASTNN_VECTOR vh vh_truncate(vi a) {
  vi packed = _mm256_shuffle_epi8(a, _mm256_set1_epi64x(0x0d0c090805040100));
  return _mm256_castsi256_si128(_mm256_permute4x64_epi64(packed, 0x08));
}

CASTNN_VECTOR vf vf_from_f16(vh a) { return _mm256_cvtph_ps(a); }
CASTNN_VECTOR vh vh_to_f16(vf a) { return _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT); }

#include "castnn_16bit_lanes.h"
