// The vector operations of AVX2 with FMA; castnn_portable_vectors.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

#define CASTNN_FEATURES "avx2,fma,f16c"
#include "castnn_x86.h"

// A microkernel leaves one register free. GCC would hoist the constants of its epilogue into that
// one and more, and spill accumulators for them; and it would bunch the stores, which then hold up
// the next tile.
#if defined(__GNUC__) && !defined(__clang__)
#undef CASTNN_TARGET
#define CASTNN_TARGET                                                                              \
  CASTNN_INSTRUCTIONS                                                                              \
  __attribute__((                                                                                  \
      optimize(CASTNN_ORDER_FLAGS, "no-gcse", "no-move-loop-invariants", "no-schedule-insns2")))
#endif

using vf = __m256;
using vi = __m256i;
using vm = __m256;

CASTNN_VECTOR vf vf_bits(vi a) { return _mm256_castsi256_ps(a); }
CASTNN_VECTOR vi vi_bits(vf a) { return _mm256_castps_si256(a); }
CASTNN_VECTOR vf vf_splat(float x) { return _mm256_set1_ps(x); }
CASTNN_VECTOR vi vi_splat(int32_t x) { return _mm256_set1_epi32(x); }
CASTNN_VECTOR vm vm_splat(bool x) { return vf_bits(vi_splat(x ? -1 : 0)); }

CASTNN_VECTOR vf vf_load(const float *from) { return _mm256_loadu_ps(from); }
CASTNN_VECTOR void vf_store(float *to, vf a) { _mm256_storeu_ps(to, a); }
template <int Count>
CASTNN_VECTOR vf vf_load_first(const float *from) {
  vi lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(vi_splat(Count), lanes));
}
// A masked store is microcoded on AMD's cores, and a few plain ones are much faster.
template <int Count>
CASTNN_VECTOR void vf_store_first(float *to, vf a) {
  __m128 rest = _mm256_castps256_ps128(a);
  if constexpr ((Count & 4) != 0) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(a, 1);
  }
  if constexpr ((Count & 2) != 0) {
    memcpy(to + (Count & 4), &rest, 2 * sizeof(float));
    rest = _mm_movehl_ps(rest, rest);
  }
  if constexpr ((Count & 1) != 0)
    _mm_store_ss(to + (Count & 6), rest);
}
template <typename... Floats>
CASTNN_VECTOR vf vf_make(Floats... lanes) {
  return _mm256_setr_ps(lanes...);
}
CASTNN_SHUFFLE()
template <int Lane>
CASTNN_VECTOR float vf_lane(vf a) {
  return _mm256_cvtss_f32(_mm256_permutevar8x32_ps(a, vi_splat(Lane)));
}

CASTNN_VECTOR vf vf_add(vf a, vf b) { return _mm256_add_ps(a, b); }
CASTNN_VECTOR vf vf_sub(vf a, vf b) { return _mm256_sub_ps(a, b); }
CASTNN_VECTOR vf vf_mul(vf a, vf b) { return _mm256_mul_ps(a, b); }
CASTNN_VECTOR vf vf_div(vf a, vf b) { return _mm256_div_ps(a, b); }
CASTNN_VECTOR vf vf_neg(vf a) { return _mm256_xor_ps(a, vf_splat(-0.0f)); }
CASTNN_VECTOR vf vf_abs(vf a) { return _mm256_andnot_ps(vf_splat(-0.0f), a); }
CASTNN_VECTOR vf vf_sqrt(vf a) { return _mm256_sqrt_ps(a); }
CASTNN_VECTOR vf vf_floor(vf a) { return _mm256_floor_ps(a); }
CASTNN_VECTOR vf vf_ceil(vf a) { return _mm256_ceil_ps(a); }
CASTNN_VECTOR vf vf_round(vf a) {
  return _mm256_round_ps(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
CASTNN_VECTOR vf vf_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
CASTNN_VECTOR vf vf_accumulate(vf a, vf b, vf sum) {
  CASTNN_ACCUMULATE(a, b, sum);
  return sum;
}
CASTNN_VECTOR float vf_reduce_add(vf a) {
  __m128 four = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
  __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
  return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

CASTNN_VECTOR vm vf_eq(vf a, vf b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
CASTNN_VECTOR vm vf_ne(vf a, vf b) { return _mm256_cmp_ps(a, b, _CMP_NEQ_UQ); }
CASTNN_VECTOR vm vf_lt(vf a, vf b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
CASTNN_VECTOR vm vf_le(vf a, vf b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
CASTNN_VECTOR vm vm_and(vm a, vm b) { return _mm256_and_ps(a, b); }
CASTNN_VECTOR vm vm_or(vm a, vm b) { return _mm256_or_ps(a, b); }
CASTNN_VECTOR vm vm_xor(vm a, vm b) { return _mm256_xor_ps(a, b); }
CASTNN_VECTOR vf vf_select(vm m, vf a, vf b) { return _mm256_blendv_ps(b, a, m); }

// The instructions give their second operand if either is NaN, and a true mask is itself a NaN.
CASTNN_VECTOR vf vf_max_const(vf a, vf bound) { return _mm256_max_ps(bound, a); }
CASTNN_VECTOR vf vf_min_const(vf a, vf bound) { return _mm256_min_ps(bound, a); }
CASTNN_VECTOR vf vf_max(vf a, vf b) { return vm_or(vf_max_const(a, b), vf_ne(b, b)); }
CASTNN_VECTOR vf vf_min(vf a, vf b) { return vm_or(vf_min_const(a, b), vf_ne(b, b)); }
CASTNN_VECTOR float vf_reduce_max(vf a) {
  a = vf_max(a, _mm256_permute2f128_ps(a, a, 1));
  a = vf_max(a, _mm256_permute_ps(a, 0x4e));
  return _mm256_cvtss_f32(vf_max(a, _mm256_movehdup_ps(a)));
}

CASTNN_VECTOR vi vi_add(vi a, vi b) { return _mm256_add_epi32(a, b); }
CASTNN_VECTOR vi vi_sub(vi a, vi b) { return _mm256_sub_epi32(a, b); }
CASTNN_VECTOR vi vi_shl(vi a, vi b) { return CASTNN_SHIFT(uint32_t, a, <<, b, _mm256_sllv_epi32); }
CASTNN_VECTOR vi vi_shr(vi a, vi b) { return CASTNN_SHIFT(int32_t, a, >>, b, _mm256_srav_epi32); }
CASTNN_VECTOR vf vf_convert(vi a) { return _mm256_cvtepi32_ps(a); }
CASTNN_VECTOR vi vi_shr_unsigned(vi a, vi b) {
  return CASTNN_SHIFT(uint32_t, a, >>, b, _mm256_srlv_epi32);
}
CASTNN_VECTOR vm vi_eq(vi a, vi b) { return vf_bits(_mm256_cmpeq_epi32(a, b)); }
CASTNN_VECTOR vm vi_lt(vi a, vi b) { return vf_bits(_mm256_cmpgt_epi32(b, a)); }
CASTNN_VECTOR vi vi_mask(vm m) { return vi_bits(m); }
CASTNN_VECTOR bool vm_any(vm m) { return CASTNN_UNLIKELY(_mm256_movemask_ps(m) != 0); }
CASTNN_VECTOR vf vf_gather(const float *from, vi at) { return _mm256_i32gather_ps(from, at, 4); }
CASTNN_VECTOR vi vi_gather(const int32_t *from, vi at) {
  return _mm256_i32gather_epi32(from, at, 4);
}

#include "castnn_avx2_integers.h"

#include "castnn_avx2_16bit.h"

#include "castnn_avx2_64bit.h"
