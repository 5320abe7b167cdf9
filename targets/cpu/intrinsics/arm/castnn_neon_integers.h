// The integer operations of AArch64's NEON; castnn_portable_integers.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

/// The low four bytes count.
using vb = int8x8_t;

CASTNN_INLINE vi vg_load(const void *from) {
  return vreinterpretq_s32_s8(vld1q_s8(static_cast<const int8_t *>(from)));
}
CASTNN_INLINE void vg_store(void *to, vi a) {
  vst1q_s8(static_cast<int8_t *>(to), vreinterpretq_s8_s32(a));
}
template <int... Lanes>
CASTNN_INLINE vi vg_shuffle(vi a, vi b) {
  return vi_bits(vf_shuffle<Lanes...>(vf_bits(a), vf_bits(b)));
}

CASTNN_INLINE vi vi_load(const int32_t *from) { return vld1q_s32(from); }
CASTNN_INLINE void vi_store(int32_t *to, vi a) { vst1q_s32(to, a); }
CASTNN_PARTIAL_MOVES(vi, int32_t)

template <int Count>
CASTNN_INLINE vb vb_load_first(const int8_t *from) {
  return vreinterpret_s8_u32(vdup_n_u32(static_cast<uint32_t>(castnn_load_bytes<Count>(from))));
}
template <int Count>
CASTNN_INLINE void vb_store_first(int8_t *to, vb a) {
  uint32_t bytes = vget_lane_u32(vreinterpret_u32_s8(a), 0);
  memcpy(to, &bytes, Count);
}
CASTNN_INLINE vb vb_load(const int8_t *from) { return vb_load_first<4>(from); }
CASTNN_INLINE void vb_store(int8_t *to, vb a) { vb_store_first<4>(to, a); }

CASTNN_WRAPPING(vi_mul, vmulq_u32)
CASTNN_INLINE vi vi_max(vi a, vi b) { return vmaxq_s32(a, b); }
CASTNN_INLINE vi vi_min(vi a, vi b) { return vminq_s32(a, b); }
CASTNN_INLINE vi vi_and(vi a, vi b) { return vandq_s32(a, b); }
CASTNN_INLINE vi vi_or(vi a, vi b) { return vorrq_s32(a, b); }
CASTNN_INLINE vi vi_xor(vi a, vi b) { return veorq_s32(a, b); }
CASTNN_INLINE int32_t vi_reduce_max(vi a) { return vmaxvq_s32(a); }

CASTNN_INLINE vi vi_widen(vb a) { return vmovl_s16(vget_low_s16(vmovl_s8(a))); }
CASTNN_INLINE vi vi_widen_unsigned(vb a) {
  return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_s8(a)))));
}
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
#ifdef __GNUC__ // Unlike the intrinsic, this does not let the compiler use ARMv8.2 elsewhere.
    __asm__(CASTNN_ALLOW_SDOT "sdot %0.4s, %1.16b, %2.4b[%3]"
            : "+w"(sum)
            : "w"(b), "w"(a), "n"(Lane));
    return sum;
#else
    return vdotq_laneq_s32(sum, vreinterpretq_s8_s32(b), vreinterpretq_s8_s32(a), Lane);
#endif
  } else {
    // Half of each group at a time. One product fits 16 bits, and pairs are added in 32.
    int16x8_t pairs = vreinterpretq_s16_s32(a);
    int8x8_t firstA = vreinterpret_s8_s16(vdup_laneq_s16(pairs, 2 * Lane));
    int8x8_t secondA = vreinterpret_s8_s16(vdup_laneq_s16(pairs, 2 * Lane + 1));
    sum = vpadalq_s16(sum, vmull_s8(firstA, vreinterpret_s8_s16(vmovn_s32(b))));
    return vpadalq_s16(sum, vmull_s8(secondA, vreinterpret_s8_s16(vshrn_n_s32(b, 16))));
  }
}

CASTNN_INLINE vi vg_and(vi a, vi b) { return vandq_s32(a, b); }

/// Group `Lane` of `a` serves every lane.
template <bool HasDot, int Lane>
CASTNN_INLINE vi vg_dot_codes(vi a, vi codes, vi halves) {
  if constexpr (HasDot)
    return vi_dot_int8<true, Lane>(a, codes, halves);
  int16x8_t pairs = vreinterpretq_s16_s32(a);
  int16x8_t sums = vmlal_s8(vreinterpretq_s16_s32(halves), vreinterpret_s8_s16(vmovn_s32(codes)),
                            vreinterpret_s8_s16(vdup_laneq_s16(pairs, 2 * Lane)));
  return vreinterpretq_s32_s16(vmlal_s8(sums, vreinterpret_s8_s16(vshrn_n_s32(codes, 16)),
                                        vreinterpret_s8_s16(vdup_laneq_s16(pairs, 2 * Lane + 1))));
}
template <bool HasDot>
CASTNN_INLINE vi vi_join_halves(vi halves) {
  return HasDot ? halves : vpaddlq_s16(vreinterpretq_s16_s32(halves));
}

#include "castnn_integer_lanes.h"
