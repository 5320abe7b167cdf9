// The vector operations of AArch64's NEON; castnn_portable_vectors.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_neon_common.h"

CASTNN_INLINE vf vf_add(vf a, vf b) { return vaddq_f32(a, b); }
CASTNN_INLINE vf vf_sub(vf a, vf b) { return vsubq_f32(a, b); }
CASTNN_INLINE vf vf_mul(vf a, vf b) { return vmulq_f32(a, b); }
CASTNN_INLINE vf vf_div(vf a, vf b) { return vdivq_f32(a, b); }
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

CASTNN_INLINE vf vf_max(vf a, vf b) { return vmaxq_f32(a, b); }
CASTNN_INLINE vf vf_min(vf a, vf b) { return vminq_f32(a, b); }
CASTNN_INLINE float vf_reduce_max(vf a) { return vmaxvq_f32(a); }
CASTNN_INLINE vf vf_max_const(vf a, vf bound) { return vf_max(a, bound); }
CASTNN_INLINE vf vf_min_const(vf a, vf bound) { return vf_min(a, bound); }

CASTNN_INLINE bool vm_any(vm m) { return CASTNN_UNLIKELY(vmaxvq_u32(m) != 0); }

#include "castnn_neon_integers.h"

#include "castnn_neon_16bit.h"

#include "castnn_neon_64bit.h"

#include "castnn_neon_extensions.h"
