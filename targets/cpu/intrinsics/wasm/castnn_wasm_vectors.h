// The vector operations of WebAssembly's SIMD128; castnn_portable_vectors.h says what they mean.
// With -mrelaxed-simd they use the relaxed instructions too, where every engine's result is right.
// SPDX-License-Identifier: MIT-0
#pragma once

#ifndef __wasm_simd128__
#error "castnn: build the kernels of the target wasm with Clang's --target=wasm32-wasip1 -msimd128"
#endif

#include "castnn_lanes.h"

#include <wasm_simd128.h>

#define CASTNN_TARGET
#define CASTNN_VECTOR CASTNN_INLINE

#ifdef __wasm_relaxed_simd__
#define CASTNN_RELAXED_OR(relaxed, strict) (relaxed)
#else
#define CASTNN_RELAXED_OR(relaxed, strict) (strict)
#endif

using vf = float __attribute__((vector_size(16)));
using vi = v128_t;
using vm = v128_t;
using castnn_uint32s = uint32_t __attribute__((vector_size(16)));

CASTNN_INLINE vf vf_bits(vi a) { return (vf)a; }
CASTNN_INLINE vi vi_bits(vf a) { return (vi)a; }
CASTNN_INLINE vf vf_splat(float x) { return vf{x, x, x, x}; }
CASTNN_INLINE vi vi_splat(int32_t x) { return wasm_i32x4_splat(x); }
CASTNN_INLINE vm vm_splat(bool x) { return vi_splat(x ? -1 : 0); }

CASTNN_INLINE vf vf_load(const float *from) { return vf_bits(wasm_v128_load(from)); }
CASTNN_INLINE void vf_store(float *to, vf a) { wasm_v128_store(to, vi_bits(a)); }
template <int Count>
CASTNN_INLINE vf vf_load_first(const float *from) {
  vi first = Count > 1 ? wasm_v128_load64_zero(from) : wasm_v128_load32_zero(from);
  return vf_bits(Count > 2 ? wasm_v128_load32_lane(from + 2, first, 2) : first);
}
template <int Count>
CASTNN_INLINE void vf_store_first(float *to, vf a) {
  if constexpr (Count > 1)
    wasm_v128_store64_lane(to, vi_bits(a), 0);
  if constexpr (Count != 2)
    wasm_v128_store32_lane(to + Count - 1, vi_bits(a), Count - 1);
}
CASTNN_INLINE vf vf_make(float a, float b, float c, float d) { return vf{a, b, c, d}; }
CASTNN_SHUFFLE()
template <int Lane>
CASTNN_INLINE float vf_lane(vf a) {
  return a[Lane];
}

CASTNN_INLINE vf vf_add(vf a, vf b) { return a + b; }
CASTNN_INLINE vf vf_sub(vf a, vf b) { return a - b; }
CASTNN_INLINE vf vf_mul(vf a, vf b) { return a * b; }
CASTNN_INLINE vf vf_div(vf a, vf b) { return a / b; }
CASTNN_INLINE vf vf_neg(vf a) { return -a; }
CASTNN_INLINE vf vf_abs(vf a) { return vf_bits(wasm_f32x4_abs(vi_bits(a))); }
CASTNN_INLINE vf vf_sqrt(vf a) { return vf_bits(wasm_f32x4_sqrt(vi_bits(a))); }
CASTNN_INLINE vf vf_floor(vf a) { return vf_bits(wasm_f32x4_floor(vi_bits(a))); }
CASTNN_INLINE vf vf_ceil(vf a) { return vf_bits(wasm_f32x4_ceil(vi_bits(a))); }
CASTNN_INLINE vf vf_round(vf a) { return vf_bits(wasm_f32x4_nearest(vi_bits(a))); }
CASTNN_INLINE vf vf_fma(vf a, vf b, vf c) {
  return CASTNN_RELAXED_OR(vf_bits(wasm_f32x4_relaxed_madd(vi_bits(a), vi_bits(b), vi_bits(c))),
                           c + a * b);
}
CASTNN_INLINE vf vf_accumulate(vf a, vf b, vf sum) { return vf_fma(a, b, sum); }
CASTNN_INLINE float vf_reduce_add(vf a) {
  a += vf_shuffle<2, 3, 2, 3>(a, a);
  return a[0] + a[1];
}

CASTNN_INLINE vm vf_eq(vf a, vf b) { return a == b; }
CASTNN_INLINE vm vf_ne(vf a, vf b) { return a != b; }
CASTNN_INLINE vm vf_lt(vf a, vf b) { return a < b; }
CASTNN_INLINE vm vf_le(vf a, vf b) { return a <= b; }
CASTNN_INLINE vm vm_and(vm a, vm b) { return a & b; }
CASTNN_INLINE vm vm_or(vm a, vm b) { return a | b; }
CASTNN_INLINE vm vm_xor(vm a, vm b) { return a ^ b; }
CASTNN_INLINE vf vf_select(vm m, vf a, vf b) {
  return vf_bits(wasm_v128_bitselect(vi_bits(a), vi_bits(b), m));
}

// These give their first operand if either is NaN, and a true mask is itself a NaN. `f32x4.max`
// would take eight instructions of x86.
CASTNN_INLINE vf vf_max_const(vf a, vf bound) {
  return vf_bits(wasm_f32x4_pmax(vi_bits(a), vi_bits(bound)));
}
CASTNN_INLINE vf vf_min_const(vf a, vf bound) {
  return vf_bits(wasm_f32x4_pmin(vi_bits(a), vi_bits(bound)));
}
CASTNN_INLINE vf vf_max(vf a, vf b) { return vf_bits(vi_bits(vf_max_const(a, b)) | vf_ne(b, b)); }
CASTNN_INLINE vf vf_min(vf a, vf b) { return vf_bits(vi_bits(vf_min_const(a, b)) | vf_ne(b, b)); }
CASTNN_INLINE float vf_reduce_max(vf a) {
  a = vf_max(a, vf_shuffle<2, 3, 2, 3>(a, a));
  return castnn_max(a[0], a[1]);
}

CASTNN_INLINE vi vi_add(vi a, vi b) { return wasm_i32x4_add(a, b); }
CASTNN_INLINE vi vi_sub(vi a, vi b) { return wasm_i32x4_sub(a, b); }
CASTNN_INLINE vi vi_shl(vi a, vi b) { return (vi)((castnn_uint32s)a << (castnn_uint32s)b); }
CASTNN_INLINE vi vi_shr(vi a, vi b) { return a >> b; }
CASTNN_INLINE vi vi_shr_unsigned(vi a, vi b) {
  return (vi)((castnn_uint32s)a >> (castnn_uint32s)b);
}
CASTNN_INLINE vf vf_convert(vi a) { return vf_bits(wasm_f32x4_convert_i32x4(a)); }
CASTNN_INLINE vm vi_eq(vi a, vi b) { return a == b; }
CASTNN_INLINE vm vi_lt(vi a, vi b) { return a < b; }
CASTNN_INLINE vi vi_mask(vm m) { return m; }
CASTNN_INLINE bool vm_any(vm m) { return CASTNN_UNLIKELY(wasm_v128_any_true(m)); }
CASTNN_INLINE vf vf_gather(const float *from, vi at) {
  return vf{from[at[0]], from[at[1]], from[at[2]], from[at[3]]};
}
CASTNN_INLINE vi vi_gather(const int32_t *from, vi at) {
  return vi{from[at[0]], from[at[1]], from[at[2]], from[at[3]]};
}

#include "castnn_wasm_integers.h"

#include "castnn_wasm_relaxed_dot.h"

#include "castnn_wasm_16bit.h"

#include "castnn_wasm_64bit.h"
