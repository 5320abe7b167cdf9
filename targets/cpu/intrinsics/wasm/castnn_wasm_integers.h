// The integer operations of SIMD128; castnn_portable_integers.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

/// The low four bytes count.
using vb = v128_t;

CASTNN_INLINE vi vg_load(const void *from) { return wasm_v128_load(from); }
CASTNN_INLINE void vg_store(void *to, vi a) { wasm_v128_store(to, a); }
CASTNN_INLINE vi vg_load_widened(const int8_t *from) { return wasm_i16x8_load8x8(from); }
CASTNN_INLINE vi vg_load_widened_unsigned(const int8_t *from) { return wasm_u16x8_load8x8(from); }

CASTNN_INLINE vi vi_load(const int32_t *from) { return vg_load(from); }
CASTNN_INLINE void vi_store(int32_t *to, vi a) { vg_store(to, a); }
CASTNN_PARTIAL_MOVES(vi, int32_t)

CASTNN_INLINE vb vb_load(const int8_t *from) { return wasm_v128_load32_zero(from); }
CASTNN_INLINE void vb_store(int8_t *to, vb a) { wasm_v128_store32_lane(to, a, 0); }
template <int Count>
CASTNN_INLINE vb vb_load_first(const int8_t *from) {
  return vi_splat(static_cast<int32_t>(castnn_load_bytes<Count>(from)));
}
template <int Count>
CASTNN_INLINE void vb_store_first(int8_t *to, vb a) {
  const int32_t bytes = a[0];
  memcpy(to, &bytes, Count);
}

CASTNN_INLINE vi vi_mul(vi a, vi b) { return wasm_i32x4_mul(a, b); }
CASTNN_INLINE vi vi_max(vi a, vi b) { return wasm_i32x4_max(a, b); }
CASTNN_INLINE vi vi_min(vi a, vi b) { return wasm_i32x4_min(a, b); }
CASTNN_INLINE vi vi_and(vi a, vi b) { return a & b; }
CASTNN_INLINE vi vi_or(vi a, vi b) { return a | b; }
CASTNN_INLINE vi vi_xor(vi a, vi b) { return a ^ b; }
CASTNN_INLINE int32_t vi_reduce_max(vi a) { return __builtin_reduce_max(a); }

CASTNN_INLINE vi vi_widen(vb a) {
  return wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(a));
}
CASTNN_INLINE vi vi_widen_unsigned(vb a) {
  return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(a));
}
CASTNN_INLINE vb vb_truncate(vi a) { return wasm_i8x16_swizzle(a, vi_splat(0x0c080400)); }
CASTNN_INLINE vi vi_pack(vi a, vi b) { return wasm_u16x8_narrow_i32x4(a, b); }
CASTNN_INLINE vi vi_pack(vi a, vi b, vi c, vi d) {
  return wasm_u8x16_narrow_i16x8(vi_pack(a, b), vi_pack(c, d));
}

CASTNN_INLINE vf vf_maxnum(vf a, vf bound) { return vf_max_const(bound, a); }
CASTNN_INLINE vf vf_minnum(vf a, vf bound) { return vf_min_const(bound, a); }
CASTNN_INLINE vi vi_truncate(vf a) {
  return CASTNN_RELAXED_OR(wasm_i32x4_relaxed_trunc_f32x4, wasm_i32x4_trunc_sat_f32x4)(vi_bits(a));
}
CASTNN_INLINE vi vi_round(vf a) { return vi_truncate(vf_round(a)); }

/// These work on int16, and wrap around.
CASTNN_INLINE vi vg_add(vi a, vi b) { return wasm_i16x8_add(a, b); }
CASTNN_INLINE vi vg_sub(vi a, vi b) { return wasm_i16x8_sub(a, b); }
CASTNN_INLINE vi vg_mul(vi a, vi b) { return wasm_i16x8_mul(a, b); }

CASTNN_INLINE vi vi_madd_int16(vi a, vi b) { return wasm_i32x4_dot_i16x8(a, b); }
CASTNN_INLINE vi vi_accumulate(vi sum, vi products) { return vi_add(sum, products); }

CASTNN_INLINE vi vg_and(vi a, vi b) { return a & b; }

CASTNN_INLINE bool castnn_has_dot(const castnn_call *) { return false; }

/// The relaxed dot product is exact while its second operand has seven bits, as codes have.
template <bool HasDot>
CASTNN_INLINE vi vg_dot_codes(vi a, vi codes, vi halves) {
#ifdef __wasm_relaxed_simd__
  return vg_add(halves, wasm_i16x8_relaxed_dot_i8x16_i7x16(a, codes));
#else
  vi even = vg_mul(wasm_i16x8_shr(wasm_i16x8_shl(a, 8), 8), codes & vi_splat(0x000f000f));
  return vg_add(vg_add(halves, even), vg_mul(wasm_i16x8_shr(a, 8), wasm_u16x8_shr(codes, 8)));
#endif
}
template <bool HasDot>
CASTNN_INLINE vi vi_join_halves(vi halves) {
  return wasm_i32x4_extadd_pairwise_i16x8(halves);
}

#include "castnn_integer_lanes.h"
