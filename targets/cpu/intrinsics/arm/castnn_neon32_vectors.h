// The vector operations of ARMv7's NEON; castnn_portable_vectors.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

#if !defined(__arm__) || !defined(__ARM_NEON)
#error "castnn: build the kernels of arm-neon32 for an ARMv7-A, with -march=armv7-a -mfpu=neon"
#endif

#include "castnn_neon_common.h"

/// A lane in one of VFP's registers. The assembly keeps Clang from making vectors of such again.
template <int Lane>
CASTNN_INLINE float castnn_vfp_lane(vf a) {
  float x = vf_lane<Lane>(a);
  __asm__("" : "+t"(x));
  return x;
}

// Defines a function that VFP computes, with `value` in each lane, of the operands' `x` and `y`.
#define CASTNN_BY_VFP(type, name, make, value)                                                     \
  CASTNN_INLINE type name(vf a, vf b) {                                                            \
    auto of = [](float x, [[maybe_unused]] float y) { return value; };                             \
    return make(of(castnn_vfp_lane<0>(a), castnn_vfp_lane<0>(b)),                                  \
                of(castnn_vfp_lane<1>(a), castnn_vfp_lane<1>(b)),                                  \
                of(castnn_vfp_lane<2>(a), castnn_vfp_lane<2>(b)),                                  \
                of(castnn_vfp_lane<3>(a), castnn_vfp_lane<3>(b)));                                 \
  }

// NEON only estimates these two.
CASTNN_BY_VFP(vf, vf_div, vf_make, x / y)
CASTNN_INLINE vf vf_sqrt(vf a) {
  return vf_make(sqrtf(vf_lane<0>(a)), sqrtf(vf_lane<1>(a)), sqrtf(vf_lane<2>(a)),
                 sqrtf(vf_lane<3>(a)));
}

#ifdef CASTNN_KEEP_DENORMALS
#include "castnn_neon32_denormals.h"
#else

CASTNN_INLINE vf vf_add(vf a, vf b) { return vaddq_f32(a, b); }
CASTNN_INLINE vf vf_sub(vf a, vf b) { return vsubq_f32(a, b); }
CASTNN_INLINE vf vf_mul(vf a, vf b) { return vmulq_f32(a, b); }

// VFPv4's fused instruction has no form that takes a lane, so GEMMs use VMLA on every CPU. Given
// the intrinsics, Clang splits each into two instructions, and reorders them until it spills.
CASTNN_INLINE vf vf_accumulate(vf a, vf b, vf sum) {
  __asm__ volatile("vmla.f32 %q0, %q1, %q2" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
}
template <int Lane>
CASTNN_INLINE vf vf_fma_lane(vf a, vf b, vf c) {
  if constexpr (Lane < 2)
    __asm__ volatile("vmla.f32 %q0, %q1, %e2[%c3]" : "+w"(c) : "w"(b), "t"(a), "n"(Lane));
  else
    __asm__ volatile("vmla.f32 %q0, %q1, %f2[%c3]" : "+w"(c) : "w"(b), "t"(a), "n"(Lane - 2));
  return c;
}
CASTNN_INLINE vf vf_fma(vf a, vf b, vf c) {
#ifdef __ARM_FEATURE_FMA
  return vfmaq_f32(c, a, b);
#else
  return vmlaq_f32(c, a, b);
#endif
}

CASTNN_INLINE vm vf_eq(vf a, vf b) { return vceqq_f32(a, b); }
CASTNN_INLINE vm vf_lt(vf a, vf b) { return vcltq_f32(a, b); }
CASTNN_INLINE vm vf_le(vf a, vf b) { return vcleq_f32(a, b); }
CASTNN_INLINE vf vf_max(vf a, vf b) { return vmaxq_f32(a, b); }
CASTNN_INLINE vf vf_min(vf a, vf b) { return vminq_f32(a, b); }

#endif

CASTNN_INLINE vm vf_ne(vf a, vf b) { return vmvnq_u32(vf_eq(a, b)); }
CASTNN_INLINE vf vf_max_const(vf a, vf bound) { return vf_max(a, bound); }
CASTNN_INLINE vf vf_min_const(vf a, vf bound) { return vf_min(a, bound); }
CASTNN_INLINE vf vf_maxnum(vf a, vf bound) { return vf_select(vf_lt(bound, a), a, bound); }
CASTNN_INLINE vf vf_minnum(vf a, vf bound) { return vf_select(vf_lt(a, bound), a, bound); }

CASTNN_INLINE float vf_reduce_add(vf a) {
  a = vf_add(a, vextq_f32(a, a, 2));
  return vf_lane<0>(a) + vf_lane<1>(a);
}
CASTNN_INLINE float vf_reduce_max(vf a) {
  a = vf_max(a, vextq_f32(a, a, 2));
  return vf_lane<0>(vf_max(a, vrev64q_f32(a)));
}
CASTNN_INLINE bool vm_any(vm m) {
  uint32x2_t two = vorr_u32(vget_low_u32(m), vget_high_u32(m));
  return CASTNN_UNLIKELY(vget_lane_u32(vpmax_u32(two, two), 0) != 0);
}

CASTNN_INLINE vf castnn_with_sign_of(vf signs, vf a) {
  return vf_select(vdupq_n_u32(0x80000000), signs, a);
}
/// From 2^23 on floats are whole, so a sum with that is rounded to the nearest even.
CASTNN_INLINE vf vf_round(vf a) {
  vf size = vf_abs(a);
  vf whole = vf_splat(0x1p23f);
  vf rounded = vsubq_f32(vaddq_f32(size, whole), whole);
  return castnn_with_sign_of(a, vf_select(vcltq_f32(size, whole), rounded, size));
}
CASTNN_INLINE vf vf_floor(vf a) {
  vf nearest = vf_round(a);
  return vf_select(vf_lt(a, nearest), vsubq_f32(nearest, vf_splat(1)), nearest);
}
CASTNN_INLINE vf vf_ceil(vf a) { return vf_neg(vf_floor(vf_neg(a))); }

#include "castnn_neon32_integers.h"

// GCC has the type of the intrinsics only with -mfp16-format=ieee.
#if __ARM_FP & 2
CASTNN_INLINE vf vf_from_f16(vh a) {
  vf result;
  __asm__("vcvt.f32.f16 %q0, %P1" : "=w"(result) : "w"(a));
  return result;
}
CASTNN_INLINE vh vh_to_f16(vf a) {
  vh result;
  __asm__("vcvt.f16.f32 %P0, %q1" : "=w"(result) : "w"(a));
  return result;
}
#else
#include "castnn_software_f16.h"
#endif

#include "castnn_16bit_lanes.h"
#include "castnn_64bit_lanes.h"
