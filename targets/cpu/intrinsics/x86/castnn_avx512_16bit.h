// Vectors of 16-bit floats with AVX-512; castnn_portable_16bit.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

using vh = __m256i;

CASTNN_VECTOR vh vh_load(const int16_t *from) {
  return _mm256_loadu_si256(reinterpret_cast<const vh *>(from));
}
CASTNN_VECTOR void vh_store(int16_t *to, vh a) {
  _mm256_storeu_si256(reinterpret_cast<vh *>(to), a);
}

CASTNN_VECTOR vi vi_widen_uint16(vh a) { return _mm512_cvtepi16_epi32(a); }
CASTNN_VECTOR vh vh_truncate(vi a) { return _mm512_cvtepi32_epi16(a); }

CASTNN_VECTOR vf vf_from_f16(vh a) { return _mm512_cvtph_ps(a); }
CASTNN_VECTOR vh vh_to_f16(vf a) {
  return _mm512_maskz_cvtps_ph(0xffff, a, _MM_FROUND_TO_NEAREST_INT);
}

#include "castnn_16bit_lanes.h"

// Unlike the intrinsics, these do not let the compiler use AVX512_BF16 in other kernels.
CASTNN_VECTOR vh vh_to_bf16_flushing(vf a) {
#ifdef CASTNN_GNU_C
  vh result;
  __asm__("vcvtneps2bf16 {%1, %0|%0, %1}" : "=v"(result) : "v"(a));
  return result;
#else
  return castnn_bits<vh>(_mm512_cvtneps_pbh(a));
#endif
}

CASTNN_VECTOR vf vf_dot_bf16(vi a, vi b, vf sum) {
#ifdef CASTNN_GNU_C
  __asm__("vdpbf16ps {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return _mm512_dpbf16_ps(sum, castnn_bits<__m512bh>(a), castnn_bits<__m512bh>(b));
#endif
}
