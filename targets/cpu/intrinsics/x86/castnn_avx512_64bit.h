// The instructions of AVX-512 for 64-bit lanes; castnn_64bit_lanes.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

#define CASTNN_HAS_64BIT_INSTRUCTIONS
#include "castnn_64bit_lanes.h"

#ifdef CASTNN_HAS_64BIT_INSTRUCTIONS

CASTNN_VECTOR __m256i castnn_half(vi a, int number) {
  return number == 0 ? _mm512_castsi512_si256(a) : _mm512_extracti32x8_epi32(a, 1);
}
CASTNN_VECTOR vi castnn_join(__m256i low, __m256i high) {
  return _mm512_inserti32x8(_mm512_castsi256_si512(low), high, 1);
}

CASTNN_BY_PART(vd, vd_from_f32(vf a), _mm512_cvtps_pd((__m256)castnn_half(vi_bits(a), p)))
CASTNN_BY_PART(vd, vd_from_int32(vi a), _mm512_cvtepi32_pd(castnn_half(a, p)))
CASTNN_BY_PART(vl, vl_from_int32(vi a), (castnn_int64s)_mm512_cvtepi32_epi64(castnn_half(a, p)))
CASTNN_VECTOR vf vf_from_f64(vd a) {
  return (vf)castnn_join((__m256i)_mm512_cvtpd_ps(a.part[0]), (__m256i)_mm512_cvtpd_ps(a.part[1]));
}
CASTNN_VECTOR vi vi_from_f64(vd a) {
  return castnn_join(_mm512_cvttpd_epi32(a.part[0]), _mm512_cvttpd_epi32(a.part[1]));
}
CASTNN_VECTOR vi vi_from_int64(vl a) {
  vi even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  return _mm512_permutex2var_epi32((vi)a.part[0], even, (vi)a.part[1]);
}

template <int Mode>
CASTNN_BY_PART(vd, castnn_round_doubles(vd a),
               _mm512_maskz_roundscale_pd(0xff, a.part[p], Mode | _MM_FROUND_NO_EXC))
CASTNN_VECTOR vd vd_floor(vd a) {
  return castnn_round_doubles<_MM_FROUND_TO_NEG_INF>(a);
}
CASTNN_VECTOR vd vd_ceil(vd a) { return castnn_round_doubles<_MM_FROUND_TO_POS_INF>(a); }
CASTNN_VECTOR vd vd_round(vd a) { return castnn_round_doubles<_MM_FROUND_TO_NEAREST_INT>(a); }
CASTNN_BY_PART(vd, vd_sqrt(vd a), _mm512_sqrt_pd(a.part[p]))
CASTNN_BY_PART(vd, vd_fma(vd a, vd b, vd c), _mm512_fmadd_pd(a.part[p], b.part[p], c.part[p]))
CASTNN_VECTOR __m512d castnn_accumulate_doubles(__m512d a, __m512d b, __m512d sum) {
  __asm__("vfmadd231pd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
CASTNN_BY_PART(vd, vd_accumulate(vd a, vd b, vd sum),
               castnn_accumulate_doubles(a.part[p], b.part[p], sum.part[p]))

CASTNN_BY_PART(vl, vl_mask(vm m), (castnn_int64s)_mm512_movm_epi64((__mmask8)(m >> 8 * p)))
CASTNN_VECTOR vm vm_from_64bit(vl m) {
  return _mm512_kunpackb(_mm512_movepi64_mask((vi)m.part[1]), _mm512_movepi64_mask((vi)m.part[0]));
}

#endif
