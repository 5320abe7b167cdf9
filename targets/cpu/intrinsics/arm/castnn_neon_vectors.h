// The vector operations of AArch64's NEON; castnn_portable_vectors.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_lanes.h"

#include <arm_neon.h>

#define CASTNN_TARGET CASTNN_KEEP_ORDER
#define CASTNN_VECTOR CASTNN_INLINE

using vf = float32x4_t;
using vi = int32x4_t;
using vm = uint32x4_t;

CASTNN_INLINE vf vf_bits(vi a) { return vreinterpretq_f32_s32(a); }
CASTNN_INLINE vi vi_bits(vf a) { return vreinterpretq_s32_f32(a); }
CASTNN_INLINE vf vf_splat(float x) { return vdupq_n_f32(x); }
CASTNN_INLINE vi vi_splat(int32_t x) { return vdupq_n_s32(x); }
CASTNN_INLINE vm vm_splat(bool x) { return vdupq_n_u32(x ? ~0U : 0U); }

CASTNN_INLINE vf vf_load(const float *from) { return vld1q_f32(from); }
CASTNN_INLINE void vf_store(float *to, vf a) { vst1q_f32(to, a); }
template <int Count>
CASTNN_INLINE vf vf_load_first(const float *from) {
  vf result = Count > 1 ? vcombine_f32(vld1_f32(from), vdup_n_f32(0)) : vf_splat(0);
  if constexpr (Count != 2)
    result = vld1q_lane_f32(from + Count - 1, result, Count - 1);
  return result;
}
template <int Count>
CASTNN_INLINE void vf_store_first(float *to, vf a) {
  if constexpr (Count > 1)
    vst1_f32(to, vget_low_f32(a));
  if constexpr (Count != 2)
    vst1q_lane_f32(to + Count - 1, a, Count - 1);
}
CASTNN_INLINE vf vf_make(float a, float b, float c, float d) {
  return vsetq_lane_f32(d, vsetq_lane_f32(c, vsetq_lane_f32(b, vf_splat(a), 1), 2), 3);
}
CASTNN_SHUFFLE()
template <int Lane>
CASTNN_INLINE float vf_lane(vf a) {
  return vgetq_lane_f32(a, Lane);
}

CASTNN_INLINE vf vf_add(vf a, vf b) { return vaddq_f32(a, b); }
CASTNN_INLINE vf vf_sub(vf a, vf b) { return vsubq_f32(a, b); }
CASTNN_INLINE vf vf_mul(vf a, vf b) { return vmulq_f32(a, b); }
CASTNN_INLINE vf vf_div(vf a, vf b) { return vdivq_f32(a, b); }
CASTNN_INLINE vf vf_neg(vf a) { return vnegq_f32(a); }
CASTNN_INLINE vf vf_abs(vf a) { return vabsq_f32(a); }
CASTNN_INLINE vf vf_sqrt(vf a) { return vsqrtq_f32(a); }
CASTNN_INLINE vf vf_floor(vf a) { return vrndmq_f32(a); }
CASTNN_INLINE vf vf_ceil(vf a) { return vrndpq_f32(a); }
CASTNN_INLINE vf vf_round(vf a) { return vrndnq_f32(a); }
CASTNN_INLINE vf vf_fma(vf a, vf b, vf c) { return vfmaq_f32(c, a, b); }
CASTNN_INLINE vf vf_accumulate(vf a, vf b, vf sum) { return vf_fma(a, b, sum); }
template <int Lane>
CASTNN_INLINE vf vf_fma_lane(vf a, vf b, vf c) {
#if defined(__GNUC__) && !defined(__clang__)
  // With the intrinsic, GCC copies some accumulators from register to register in every step.
  __asm__("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(c) : "w"(b), "w"(a), "n"(Lane));
  return c;
#else
  return vfmaq_laneq_f32(c, b, a, Lane);
#endif
}
CASTNN_INLINE float vf_reduce_add(vf a) { return vaddvq_f32(a); }

CASTNN_INLINE vm vf_eq(vf a, vf b) { return vceqq_f32(a, b); }
CASTNN_INLINE vm vf_ne(vf a, vf b) { return vmvnq_u32(vceqq_f32(a, b)); }
CASTNN_INLINE vm vf_lt(vf a, vf b) { return vcltq_f32(a, b); }
CASTNN_INLINE vm vf_le(vf a, vf b) { return vcleq_f32(a, b); }
CASTNN_INLINE vm vm_and(vm a, vm b) { return vandq_u32(a, b); }
CASTNN_INLINE vm vm_or(vm a, vm b) { return vorrq_u32(a, b); }
CASTNN_INLINE vm vm_xor(vm a, vm b) { return veorq_u32(a, b); }
CASTNN_INLINE vf vf_select(vm m, vf a, vf b) { return vbslq_f32(m, a, b); }

CASTNN_INLINE vf vf_max(vf a, vf b) { return vmaxq_f32(a, b); }
CASTNN_INLINE vf vf_min(vf a, vf b) { return vminq_f32(a, b); }
CASTNN_INLINE float vf_reduce_max(vf a) { return vmaxvq_f32(a); }
CASTNN_INLINE vf vf_max_const(vf a, vf bound) { return vf_max(a, bound); }
CASTNN_INLINE vf vf_min_const(vf a, vf bound) { return vf_min(a, bound); }

// The signed intrinsics are C's operators, for which wrapping around is undefined.
#define CASTNN_WRAPPING(name, intrinsic)                                                           \
  CASTNN_INLINE vi name(vi a, vi b) {                                                              \
    return vreinterpretq_s32_u32(intrinsic(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));   \
  }
CASTNN_WRAPPING(vi_add, vaddq_u32)
CASTNN_WRAPPING(vi_sub, vsubq_u32)
CASTNN_INLINE vi vi_shl(vi a, vi b) { return vshlq_s32(a, b); }
CASTNN_INLINE vi vi_shr(vi a, vi b) { return vshlq_s32(a, vnegq_s32(b)); }
CASTNN_INLINE vf vf_convert(vi a) { return vcvtq_f32_s32(a); }
CASTNN_INLINE vi vi_shr_unsigned(vi a, vi b) {
  return vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(a), vnegq_s32(b)));
}
CASTNN_INLINE vm vi_eq(vi a, vi b) { return vceqq_s32(a, b); }
CASTNN_INLINE vm vi_lt(vi a, vi b) { return vcltq_s32(a, b); }
CASTNN_INLINE vi vi_mask(vm m) { return vreinterpretq_s32_u32(m); }
CASTNN_INLINE bool vm_any(vm m) { return CASTNN_UNLIKELY(vmaxvq_u32(m) != 0); }
CASTNN_INLINE vf vf_gather(const float *from, vi at) {
  return vf_make(from[vgetq_lane_s32(at, 0)], from[vgetq_lane_s32(at, 1)],
                 from[vgetq_lane_s32(at, 2)], from[vgetq_lane_s32(at, 3)]);
}
CASTNN_INLINE vi vi_gather(const int32_t *from, vi at) {
  const int32_t all[] = {from[vgetq_lane_s32(at, 0)], from[vgetq_lane_s32(at, 1)],
                         from[vgetq_lane_s32(at, 2)], from[vgetq_lane_s32(at, 3)]};
  return vld1q_s32(all);
}

#include "castnn_neon_integers.h"

#include "castnn_neon_16bit.h"

#include "castnn_neon_64bit.h"

#include "castnn_neon_extensions.h"
