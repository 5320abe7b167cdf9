// The integer operations that are particular to AArch64's NEON; castnn_portable_integers.h says
// what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

CASTNN_INLINE int32_t vi_reduce_max(vi a) { return vmaxvq_s32(a); }
CASTNN_INLINE vb vb_truncate(vi a) {
  return vqtbl1_s8(vreinterpretq_s8_s32(a), vreinterpret_u8_u32(vdup_n_u32(0x0c080400)));
}
CASTNN_INLINE vi vi_pack(vi a, vi b) {
  return vreinterpretq_s32_s16(vuzp1q_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b)));
}
CASTNN_INLINE vi vi_pack(vi a, vi b, vi c, vi d) {
  return vreinterpretq_s32_s8(
      vuzp1q_s8(vreinterpretq_s8_s32(vi_pack(a, b)), vreinterpretq_s8_s32(vi_pack(c, d))));
}

CASTNN_INLINE vf vf_maxnum(vf a, vf bound) { return vmaxnmq_f32(a, bound); }
CASTNN_INLINE vf vf_minnum(vf a, vf bound) { return vminnmq_f32(a, bound); }
CASTNN_INLINE vi vi_truncate(vf a) { return vcvtq_s32_f32(a); }
CASTNN_INLINE vi vi_round(vf a) { return vcvtnq_s32_f32(a); }

CASTNN_INLINE bool castnn_has_dot(const castnn_call *call) {
  return (call->extensions & CASTNN_EXTENSION_DOT) != 0;
}

// What makes the assembler accept SDOT, without refusing anything that the compiler may emit.
#if defined(__ARM_FEATURE_DOTPROD)
#define CASTNN_ALLOW_SDOT ""
#elif defined(__clang__)
#define CASTNN_ALLOW_SDOT ".arch_extension dotprod\n\t"
#else
#define CASTNN_ALLOW_SDOT ".arch armv8.4-a+crypto+sve\n\t"
#endif

/// Group `Lane` of `a` serves every lane. Both hold int8.
template <bool HasDot, int Lane = 0>
CASTNN_INLINE vi vi_dot_int8(vi a, vi b, vi sum) {
  if constexpr (HasDot) {
#ifdef CASTNN_GNU_C // Unlike the intrinsic, this does not let the compiler use ARMv8.2 elsewhere.
    __asm__(CASTNN_ALLOW_SDOT "sdot %0.4s, %1.16b, %2.4b[%3]"
            : "+w"(sum)
            : "w"(b), "w"(a), "n"(Lane));
    return sum;
#else
    return vdotq_laneq_s32(sum, vreinterpretq_s8_s32(b), vreinterpretq_s8_s32(a), Lane);
#endif
  } else {
    // Half of each group at a time. One product fits 16 bits, and pairs are added in 32.
    sum = vpadalq_s16(sum, vmull_s8(castnn_splat_pair<2 * Lane>(a), castnn_first_pairs(b)));
    return vpadalq_s16(sum, vmull_s8(castnn_splat_pair<2 * Lane + 1>(a), castnn_second_pairs(b)));
  }
}

/// Group `Lane` of `a` serves every lane.
template <bool HasDot, int Lane>
CASTNN_INLINE vi vg_dot_codes(vi a, vi codes, vi halves) {
  if constexpr (HasDot)
    return vi_dot_int8<true, Lane>(a, codes, halves);
  return castnn_dot_codes_by_pairs<Lane>(a, codes, halves);
}

#include "castnn_integer_lanes.h"
