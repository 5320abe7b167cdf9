// The integer operations of AVX2; castnn_portable_integers.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

/// The low eight bytes count.
using vb = __m128i;

template <typename T>
CASTNN_VECTOR vi vg_load(const T *from) {
  return _mm256_loadu_si256(reinterpret_cast<const vi *>(from));
}
template <typename T>
CASTNN_VECTOR void vg_store(T *to, vi a) {
  _mm256_storeu_si256(reinterpret_cast<vi *>(to), a);
}
CASTNN_VECTOR vi vg_load_widened(const int8_t *from) {
  return _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const vb *>(from)));
}
CASTNN_VECTOR vi vg_load_widened_unsigned(const int8_t *from) {
  return _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const vb *>(from)));
}

CASTNN_VECTOR vi vi_load(const int32_t *from) { return vg_load(from); }
CASTNN_VECTOR void vi_store(int32_t *to, vi a) { vg_store(to, a); }
template <int Count>
CASTNN_VECTOR vi vi_load_first(const int32_t *from) {
  vi lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_maskload_epi32(from, _mm256_cmpgt_epi32(vi_splat(Count), lanes));
}
template <int Count>
CASTNN_VECTOR void vi_store_first(int32_t *to, vi a) {
  memcpy(to, &a, Count * sizeof(int32_t));
}

CASTNN_VECTOR vb vb_load(const int8_t *from) {
  return _mm_loadl_epi64(reinterpret_cast<const vb *>(from));
}
CASTNN_VECTOR void vb_store(int8_t *to, vb a) { _mm_storel_epi64(reinterpret_cast<vb *>(to), a); }
template <int Count>
CASTNN_VECTOR vb vb_load_first(const int8_t *from) {
  return _mm_set_epi64x(0, static_cast<long long>(castnn_load_bytes<Count>(from)));
}
template <int Count>
CASTNN_VECTOR void vb_store_first(int8_t *to, vb a) {
  memcpy(to, &a, Count);
}

CASTNN_VECTOR vi vi_mul(vi a, vi b) { return _mm256_mullo_epi32(a, b); }
CASTNN_VECTOR vi vi_max(vi a, vi b) { return _mm256_max_epi32(a, b); }
CASTNN_VECTOR vi vi_min(vi a, vi b) { return _mm256_min_epi32(a, b); }
// GCC loads a constant of floats, but builds one of integers with three instructions.
CASTNN_VECTOR vi vi_and(vi a, vi b) { return vi_bits(_mm256_and_ps(vf_bits(a), vf_bits(b))); }
CASTNN_VECTOR vi vi_or(vi a, vi b) { return _mm256_or_si256(a, b); }
CASTNN_VECTOR vi vi_xor(vi a, vi b) { return vi_bits(_mm256_xor_ps(vf_bits(a), vf_bits(b))); }
CASTNN_VECTOR int32_t vi_reduce_max(vi a) {
  __m128i four = _mm_max_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
  __m128i two = _mm_max_epi32(four, _mm_unpackhi_epi64(four, four));
  return _mm_cvtsi128_si32(_mm_max_epi32(two, _mm_srli_epi64(two, 32)));
}

CASTNN_VECTOR vi vi_widen(vb a) { return _mm256_cvtepi8_epi32(a); }
CASTNN_VECTOR vi vi_widen_unsigned(vb a) { return _mm256_cvtepu8_epi32(a); }
CASTNN_VECTOR vb vb_truncate(vi a) {
  vi packed = _mm256_shuffle_epi8(a, vi_splat(0x0c080400));
  return _mm_blend_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1), 2);
}
CASTNN_VECTOR vi vi_pack(vi a, vi b) {
  return _mm256_permute4x64_epi64(_mm256_packus_epi32(a, b), 0xd8);
}
CASTNN_VECTOR vi vi_pack(vi a, vi b, vi c, vi d) {
  vi bytes = _mm256_packus_epi16(_mm256_packus_epi32(a, b), _mm256_packus_epi32(c, d));
  return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

CASTNN_VECTOR vf vf_maxnum(vf a, vf bound) { return _mm256_max_ps(a, bound); }
CASTNN_VECTOR vf vf_minnum(vf a, vf bound) { return _mm256_min_ps(a, bound); }
CASTNN_VECTOR vi vi_truncate(vf a) { return _mm256_cvttps_epi32(a); }
CASTNN_VECTOR vi vi_round(vf a) { return _mm256_cvtps_epi32(a); }

/// Rounds `a` and then `b`, up to `most`, and adds `zero`. What is too small for the type, or NaN,
/// becomes its minimum. `vb_second` gives the results for `b`.
template <int IsUnsigned>
CASTNN_VECTOR vb vb_quantize_pair(vf a, vf b, vf most, int32_t zero) {
  vi both = _mm256_packs_epi32(vi_round(vf_min_const(a, most)), vi_round(vf_min_const(b, most)));
  if (zero != 0)
    both = _mm256_adds_epi16(both, _mm256_set1_epi16(static_cast<int16_t>(zero)));
  vb low = _mm256_castsi256_si128(both);
  vb high = _mm256_extracti128_si256(both, 1);
  return _mm_shuffle_epi32(IsUnsigned ? _mm_packus_epi16(low, high) : _mm_packs_epi16(low, high),
                           0xd8);
}
CASTNN_VECTOR vb vb_second(vb pair) { return _mm_unpackhi_epi64(pair, pair); }
/// Both, where they are neighbours.
CASTNN_VECTOR void vb_store_pair(int8_t *to, vb pair) {
  _mm_storeu_si128(reinterpret_cast<vb *>(to), pair);
}

/// These work on int16, and wrap around.
CASTNN_VECTOR vi vg_add(vi a, vi b) { return _mm256_add_epi16(a, b); }
CASTNN_VECTOR vi vg_sub(vi a, vi b) { return _mm256_sub_epi16(a, b); }
CASTNN_VECTOR vi vg_mul(vi a, vi b) { return _mm256_mullo_epi16(a, b); }

// `vpmaddubsw`, on uint8 and int8, saturates at 16 bits. `vpmaddwd`, on int16, cannot.
CASTNN_VECTOR vi vi_madd_int16(vi a, vi b) { return _mm256_madd_epi16(a, b); }
CASTNN_VECTOR vi vi_accumulate(vi sum, vi products) {
  CASTNN_ADD_IN_ORDER(sum, products);
  return sum;
}

/// For uint8 values in `a` that are known to be too small to saturate.
CASTNN_VECTOR vi vi_dot_uint8_saturating(vi a, vi b, vi sum) {
  vi pairs = _mm256_maddubs_epi16(a, b);
#ifdef CASTNN_GNU_C
  // A microkernel has no register to spare for the ones.
  static const __v16hi ones = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  __asm__("vpmaddwd {%2, %1, %1|%1, %1, %2}\n\tvpaddd {%1, %0, %0|%0, %0, %1}"
          : "+x"(sum), "+x"(pairs)
          : "m"(ones));
  return sum;
#else
  return vi_add(sum, vi_madd_int16(pairs, _mm256_set1_epi16(1)));
#endif
}

/// Two bits for each pair of `a`, which are set if its products with `first` or with `second`, of
/// which none is positive, reach the end of int16.
CASTNN_VECTOR int32_t castnn_saturated_pairs(vi a, vi first, vi second) {
  vi least = _mm256_min_epi16(_mm256_maddubs_epi16(a, first), _mm256_maddubs_epi16(a, second));
  return _mm256_movemask_epi8(_mm256_cmpeq_epi16(least, _mm256_set1_epi16(INT16_MIN)));
}

CASTNN_VECTOR vi vg_and(vi a, vi b) { return _mm256_and_si256(a, b); }

#include "castnn_avx_vnni.h"

CASTNN_INLINE bool castnn_has_dot(const castnn_call *call) {
  return castnn_has(call, CASTNN_EXTENSION_AVXVNNI);
}
template <bool HasDot>
CASTNN_VECTOR vi vg_dot_codes(vi a, vi codes, vi halves) {
  if constexpr (HasDot)
    return vi_vpdpbusd(codes, a, halves);
  CASTNN_ADD_INT16_IN_ORDER(halves, _mm256_maddubs_epi16(codes, a), _mm256_add_epi16);
  return halves;
}
template <bool HasDot>
CASTNN_VECTOR vi vi_join_halves(vi halves) {
  return HasDot ? halves : vi_madd_int16(halves, _mm256_set1_epi16(1));
}

#include "castnn_integer_lanes.h"
