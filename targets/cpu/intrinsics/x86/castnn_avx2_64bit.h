// The instructions of AVX2 for 64-bit lanes; castnn_64bit_lanes.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

#define CASTNN_HAS_64BIT_INSTRUCTIONS
#include "castnn_64bit_lanes.h"

#ifdef CASTNN_HAS_64BIT_INSTRUCTIONS

CASTNN_VECTOR __m128i castnn_half(vi a, int number) {
  return number == 0 ? _mm256_castsi256_si128(a) : _mm256_extracti128_si256(a, 1);
}
CASTNN_VECTOR vi castnn_join(__m128i low, __m128i high) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
}

CASTNN_BY_PART(vd, vd_from_f32(vf a), _mm256_cvtps_pd((__m128)castnn_half(vi_bits(a), p)))
CASTNN_BY_PART(vd, vd_from_int32(vi a), _mm256_cvtepi32_pd(castnn_half(a, p)))
CASTNN_BY_PART(vl, vl_from_int32(vi a), (castnn_int64s)_mm256_cvtepi32_epi64(castnn_half(a, p)))
CASTNN_VECTOR vf vf_from_f64(vd a) {
  return (vf)castnn_join((__m128i)_mm256_cvtpd_ps(a.part[0]), (__m128i)_mm256_cvtpd_ps(a.part[1]));
}
CASTNN_VECTOR vi vi_from_f64(vd a) {
  return castnn_join(_mm256_cvttpd_epi32(a.part[0]), _mm256_cvttpd_epi32(a.part[1]));
}
CASTNN_VECTOR vi vi_from_int64(vl a) {
  return _mm256_permute4x64_epi64((vi)_mm256_shuffle_ps((vf)a.part[0], (vf)a.part[1], 0x88), 0xd8);
}

CASTNN_BY_PART(vd, vd_sqrt(vd a), _mm256_sqrt_pd(a.part[p]))
CASTNN_BY_PART(vd, vd_floor(vd a), _mm256_floor_pd(a.part[p]))
CASTNN_BY_PART(vd, vd_ceil(vd a), _mm256_ceil_pd(a.part[p]))
CASTNN_BY_PART(vd, vd_round(vd a),
               _mm256_round_pd(a.part[p], _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC))
CASTNN_BY_PART(vd, vd_fma(vd a, vd b, vd c), _mm256_fmadd_pd(a.part[p], b.part[p], c.part[p]))
CASTNN_VECTOR __m256d castnn_accumulate_doubles(__m256d a, __m256d b, __m256d sum) {
  __asm__("vfmadd231pd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
CASTNN_BY_PART(vd, vd_accumulate(vd a, vd b, vd sum),
               castnn_accumulate_doubles(a.part[p], b.part[p], sum.part[p]))

CASTNN_VECTOR vl vl_mask(vm m) { return vl_from_int32(vi_mask(m)); }
CASTNN_VECTOR vm vm_from_64bit(vl m) { return vf_bits(vi_from_int64(m)); }

#endif
