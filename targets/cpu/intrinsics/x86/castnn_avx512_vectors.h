// The vector operations of AVX-512; castnn_portable_vectors.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

// Lets a machine without the instructions test the kernels.
#ifdef CASTNN_EMULATE_VECTORS
#define CASTNN_LANES 16
#include "castnn_portable_vectors.h"

#include "castnn_emulated_int16.h"
#else

#define CASTNN_FEATURES "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma"
#include "castnn_x86.h"

using vf = __m512;
using vi = __m512i;
using vm = __mmask16;

CASTNN_VECTOR vf vf_bits(vi a) { return _mm512_castsi512_ps(a); }
CASTNN_VECTOR vi vi_bits(vf a) { return _mm512_castps_si512(a); }
CASTNN_VECTOR vf vf_splat(float x) { return _mm512_set1_ps(x); }
CASTNN_VECTOR vi vi_splat(int32_t x) { return _mm512_set1_epi32(x); }
CASTNN_VECTOR vm vm_splat(bool x) { return x ? 0xffff : 0; }

CASTNN_VECTOR vf vf_load(const float *from) { return _mm512_loadu_ps(from); }
CASTNN_VECTOR void vf_store(float *to, vf a) { _mm512_storeu_ps(to, a); }
template <int Count>
CASTNN_VECTOR vf vf_load_first(const float *from) {
  return _mm512_maskz_loadu_ps((1 << Count) - 1, from);
}
template <int Count>
CASTNN_VECTOR void vf_store_first(float *to, vf a) {
  _mm512_mask_storeu_ps(to, (1 << Count) - 1, a);
}
template <typename... Floats>
CASTNN_VECTOR vf vf_make(Floats... lanes) {
  const float x[] = {lanes...};
  return _mm512_setr_ps(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11],
                        x[12], x[13], x[14], x[15]);
}
CASTNN_SHUFFLE()
template <int Lane>
CASTNN_VECTOR float vf_lane(vf a) {
  return _mm512_cvtss_f32(_mm512_permutexvar_ps(vi_splat(Lane), a));
}

CASTNN_VECTOR vf vf_add(vf a, vf b) { return _mm512_add_ps(a, b); }
CASTNN_VECTOR vf vf_sub(vf a, vf b) { return _mm512_sub_ps(a, b); }
CASTNN_VECTOR vf vf_mul(vf a, vf b) { return _mm512_mul_ps(a, b); }
CASTNN_VECTOR vf vf_div(vf a, vf b) { return _mm512_div_ps(a, b); }
CASTNN_VECTOR vf vf_neg(vf a) { return _mm512_xor_ps(a, vf_splat(-0.0f)); }
CASTNN_VECTOR vf vf_abs(vf a) { return _mm512_abs_ps(a); }
CASTNN_VECTOR vf vf_sqrt(vf a) { return _mm512_sqrt_ps(a); }
template <int Mode>
CASTNN_VECTOR vf castnn_round_lanes(vf a) {
  return _mm512_maskz_roundscale_ps(0xffff, a, Mode | _MM_FROUND_NO_EXC);
}
CASTNN_VECTOR vf vf_floor(vf a) { return castnn_round_lanes<_MM_FROUND_TO_NEG_INF>(a); }
CASTNN_VECTOR vf vf_ceil(vf a) { return castnn_round_lanes<_MM_FROUND_TO_POS_INF>(a); }
CASTNN_VECTOR vf vf_round(vf a) { return castnn_round_lanes<_MM_FROUND_TO_NEAREST_INT>(a); }
CASTNN_VECTOR vf vf_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
CASTNN_VECTOR vf vf_accumulate(vf a, vf b, vf sum) {
  CASTNN_ACCUMULATE(a, b, sum);
  return sum;
}
CASTNN_VECTOR float vf_reduce_add(vf a) { return _mm512_reduce_add_ps(a); }

CASTNN_VECTOR vm vf_eq(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
CASTNN_VECTOR vm vf_ne(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_NEQ_UQ); }
CASTNN_VECTOR vm vf_lt(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
CASTNN_VECTOR vm vf_le(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
CASTNN_VECTOR vm vm_and(vm a, vm b) { return a & b; }
CASTNN_VECTOR vm vm_or(vm a, vm b) { return a | b; }
CASTNN_VECTOR vm vm_xor(vm a, vm b) { return a ^ b; }
CASTNN_VECTOR vf vf_select(vm m, vf a, vf b) { return _mm512_mask_blend_ps(m, b, a); }

// The instructions give their second operand if either is NaN.
CASTNN_VECTOR vf vf_max_const(vf a, vf bound) { return _mm512_max_ps(bound, a); }
CASTNN_VECTOR vf vf_min_const(vf a, vf bound) { return _mm512_min_ps(bound, a); }
CASTNN_VECTOR vf vf_max(vf a, vf b) { return _mm512_mask_max_ps(b, vf_eq(b, b), b, a); }
CASTNN_VECTOR vf vf_min(vf a, vf b) { return _mm512_mask_min_ps(b, vf_eq(b, b), b, a); }
CASTNN_VECTOR float vf_reduce_max(vf a) { return vf_ne(a, a) ? NAN : _mm512_reduce_max_ps(a); }

CASTNN_VECTOR vi vi_add(vi a, vi b) { return _mm512_add_epi32(a, b); }
CASTNN_VECTOR vi vi_sub(vi a, vi b) { return _mm512_sub_epi32(a, b); }
CASTNN_VECTOR vi vi_shl(vi a, vi b) { return CASTNN_SHIFT(uint32_t, a, <<, b, _mm512_sllv_epi32); }
CASTNN_VECTOR vi vi_shr(vi a, vi b) { return CASTNN_SHIFT(int32_t, a, >>, b, _mm512_srav_epi32); }
CASTNN_VECTOR vf vf_convert(vi a) { return _mm512_cvtepi32_ps(a); }
CASTNN_VECTOR vi vi_shr_unsigned(vi a, vi b) {
  return CASTNN_SHIFT(uint32_t, a, >>, b, _mm512_srlv_epi32);
}
CASTNN_VECTOR vm vi_eq(vi a, vi b) { return _mm512_cmpeq_epi32_mask(a, b); }
CASTNN_VECTOR vm vi_lt(vi a, vi b) { return _mm512_cmpgt_epi32_mask(b, a); }
CASTNN_VECTOR vi vi_mask(vm m) { return _mm512_movm_epi32(m); }
CASTNN_VECTOR bool vm_any(vm m) { return CASTNN_UNLIKELY(m != 0); }
CASTNN_VECTOR vf vf_gather(const float *from, vi at) { return _mm512_i32gather_ps(at, from, 4); }
CASTNN_VECTOR vi vi_gather(const int32_t *from, vi at) {
  return _mm512_i32gather_epi32(at, from, 4);
}

#include "castnn_avx512_integers.h"

#include "castnn_avx512_16bit.h"

#include "castnn_avx512_64bit.h"

#endif
