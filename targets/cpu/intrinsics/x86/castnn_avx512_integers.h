// The integer operations of AVX-512; castnn_portable_integers.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

using vb = __m128i;

CASTNN_VECTOR vi vg_load(const void *from) { return _mm512_loadu_si512(from); }
CASTNN_VECTOR void vg_store(void *to, vi a) { _mm512_storeu_si512(to, a); }
CASTNN_VECTOR vi vg_load_widened(const int8_t *from) {
  return _mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i *>(from)));
}
CASTNN_VECTOR vi vg_load_widened_unsigned(const int8_t *from) {
  return _mm512_cvtepu8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i *>(from)));
}

CASTNN_VECTOR vi vi_load(const int32_t *from) { return vg_load(from); }
CASTNN_VECTOR void vi_store(int32_t *to, vi a) { vg_store(to, a); }
template <int Count>
CASTNN_VECTOR vi vi_load_first(const int32_t *from) {
  return _mm512_maskz_loadu_epi32((1 << Count) - 1, from);
}
template <int Count>
CASTNN_VECTOR void vi_store_first(int32_t *to, vi a) {
  _mm512_mask_storeu_epi32(to, (1 << Count) - 1, a);
}

CASTNN_VECTOR vb vb_load(const int8_t *from) {
  return _mm_loadu_si128(reinterpret_cast<const vb *>(from));
}
CASTNN_VECTOR void vb_store(int8_t *to, vb a) { _mm_storeu_si128(reinterpret_cast<vb *>(to), a); }
template <int Count>
CASTNN_VECTOR vb vb_load_first(const int8_t *from) {
  return _mm_maskz_loadu_epi8((1 << Count) - 1, from);
}
template <int Count>
CASTNN_VECTOR void vb_store_first(int8_t *to, vb a) {
  _mm_mask_storeu_epi8(to, (1 << Count) - 1, a);
}

CASTNN_VECTOR vi vi_mul(vi a, vi b) { return _mm512_mullo_epi32(a, b); }
CASTNN_VECTOR vi vi_max(vi a, vi b) { return _mm512_max_epi32(a, b); }
CASTNN_VECTOR vi vi_min(vi a, vi b) { return _mm512_min_epi32(a, b); }
CASTNN_VECTOR vi vi_and(vi a, vi b) { return _mm512_and_si512(a, b); }
CASTNN_VECTOR vi vi_or(vi a, vi b) { return _mm512_or_si512(a, b); }
CASTNN_VECTOR vi vi_xor(vi a, vi b) { return _mm512_xor_si512(a, b); }
CASTNN_VECTOR int32_t vi_reduce_max(vi a) { return _mm512_reduce_max_epi32(a); }

CASTNN_VECTOR vi vi_widen(vb a) { return _mm512_cvtepi8_epi32(a); }
CASTNN_VECTOR vi vi_widen_unsigned(vb a) { return _mm512_cvtepu8_epi32(a); }
CASTNN_VECTOR vb vb_truncate(vi a) { return _mm512_cvtepi32_epi8(a); }
CASTNN_VECTOR vi vi_pack(vi a, vi b) {
  return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                  _mm512_packus_epi32(a, b));
}
CASTNN_VECTOR vi vi_pack(vi a, vi b, vi c, vi d) {
  vi bytes = _mm512_packus_epi16(_mm512_packus_epi32(a, b), _mm512_packus_epi32(c, d));
  vi order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return _mm512_permutexvar_epi32(order, bytes);
}

CASTNN_VECTOR vf vf_maxnum(vf a, vf bound) { return _mm512_max_ps(a, bound); }
CASTNN_VECTOR vf vf_minnum(vf a, vf bound) { return _mm512_min_ps(a, bound); }
CASTNN_VECTOR vi vi_truncate(vf a) { return _mm512_cvttps_epi32(a); }
CASTNN_VECTOR vi vi_round(vf a) { return _mm512_cvtps_epi32(a); }

CASTNN_INLINE bool castnn_has(const castnn_call *call, uint32_t extension) {
  return (call->extensions & extension) != 0;
}
CASTNN_INLINE bool castnn_has_dot(const castnn_call *call) {
  return castnn_has(call, CASTNN_EXTENSION_DOT);
}

/// These work on int16, and wrap around.
CASTNN_VECTOR vi vg_add(vi a, vi b) { return _mm512_add_epi16(a, b); }
CASTNN_VECTOR vi vg_sub(vi a, vi b) { return _mm512_sub_epi16(a, b); }
CASTNN_VECTOR vi vg_mul(vi a, vi b) { return _mm512_mullo_epi16(a, b); }

CASTNN_VECTOR vi vi_madd_int16(vi a, vi b) { return _mm512_madd_epi16(a, b); }
CASTNN_VECTOR vi vi_accumulate(vi sum, vi products) {
  CASTNN_ADD_IN_ORDER(sum, products);
  return sum;
}
/// Both in one instruction, of VNNI.
CASTNN_VECTOR vi vi_vpdpwssd(vi a, vi b, vi sum) {
#ifdef CASTNN_GNU_C // Unlike the intrinsic, this stays in the branch that has asked for VNNI.
  __asm__ volatile("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return _mm512_dpwssd_epi32(sum, a, b);
#endif
}

template <bool HasDot>
CASTNN_VECTOR vi vi_dot_uint8(vi a, vi b, vi sum) {
  if constexpr (HasDot) {
#ifdef CASTNN_GNU_C // Unlike the intrinsic, this does not let the compiler use VNNI elsewhere.
    __asm__("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
#else
    sum = _mm512_dpbusd_epi32(sum, a, b);
#endif
  } else {
    // Even and odd elements apart, as int16, since `vpmaddwd` cannot saturate.
    vi evenA = _mm512_and_si512(a, vi_splat(0x00ff00ff));
    vi evenB = _mm512_srai_epi16(_mm512_slli_epi16(b, 8), 8);
    vi oddA = _mm512_srli_epi16(a, 8);
    vi oddB = _mm512_srai_epi16(b, 8);
    CASTNN_ADD_IN_ORDER(sum, _mm512_madd_epi16(evenA, evenB));
    CASTNN_ADD_IN_ORDER(sum, _mm512_madd_epi16(oddA, oddB));
  }
  return sum;
}

CASTNN_VECTOR vi vg_and(vi a, vi b) { return _mm512_and_si512(a, b); }

template <bool HasDot>
CASTNN_VECTOR vi vg_dot_codes(vi a, vi codes, vi halves) {
  if constexpr (HasDot)
    return vi_dot_uint8<true>(codes, a, halves);
  CASTNN_ADD_INT16_IN_ORDER(halves, _mm512_maddubs_epi16(codes, a), _mm512_add_epi16);
  return halves;
}
template <bool HasDot>
CASTNN_VECTOR vi vi_join_halves(vi halves) {
  return HasDot ? halves : _mm512_madd_epi16(halves, _mm512_set1_epi16(1));
}

#include "castnn_integer_lanes.h"
