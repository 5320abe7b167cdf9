// What NEON does alike on ARMv7 and on AArch64: moves, masks and most integer arithmetic.
// castnn_portable_vectors.h and castnn_portable_integers.h say what the functions mean.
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

CASTNN_INLINE vf vf_neg(vf a) { return vnegq_f32(a); }
CASTNN_INLINE vf vf_abs(vf a) { return vabsq_f32(a); }
CASTNN_INLINE vm vm_and(vm a, vm b) { return vandq_u32(a, b); }
CASTNN_INLINE vm vm_or(vm a, vm b) { return vorrq_u32(a, b); }
CASTNN_INLINE vm vm_xor(vm a, vm b) { return veorq_u32(a, b); }
CASTNN_INLINE vf vf_select(vm m, vf a, vf b) { return vbslq_f32(m, a, b); }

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
CASTNN_INLINE vf vf_gather(const float *from, vi at) {
  return vf_make(from[vgetq_lane_s32(at, 0)], from[vgetq_lane_s32(at, 1)],
                 from[vgetq_lane_s32(at, 2)], from[vgetq_lane_s32(at, 3)]);
}
CASTNN_INLINE vi vi_gather(const int32_t *from, vi at) {
  const int32_t all[] = {from[vgetq_lane_s32(at, 0)], from[vgetq_lane_s32(at, 1)],
                         from[vgetq_lane_s32(at, 2)], from[vgetq_lane_s32(at, 3)]};
  return vld1q_s32(all);
}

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

CASTNN_INLINE vi vi_widen(vb a) { return vmovl_s16(vget_low_s16(vmovl_s8(a))); }
CASTNN_INLINE vi vi_widen_unsigned(vb a) {
  return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_s8(a)))));
}
CASTNN_INLINE vi vg_and(vi a, vi b) { return vandq_s32(a, b); }

/// Half `Number` of the eight that the groups of `a` have, in every lane.
template <int Number>
CASTNN_INLINE int8x8_t castnn_splat_pair(vi a) {
#ifdef __arm__ // Given the intrinsic, GCC takes the first pair through an integer register.
  int8x8_t pairs;
  __asm__("vdup.16 %P0, %P1[%c2]"
          : "=w"(pairs)
          : "w"(Number < 4 ? vget_low_s32(a) : vget_high_s32(a)), "n"(Number % 4));
  return pairs;
#else
  return vreinterpret_s8_s16(vdup_laneq_s16(vreinterpretq_s16_s32(a), Number));
#endif
}
CASTNN_INLINE int8x8_t castnn_first_pairs(vi a) { return vreinterpret_s8_s16(vmovn_s32(a)); }
CASTNN_INLINE int8x8_t castnn_second_pairs(vi a) { return vreinterpret_s8_s16(vshrn_n_s32(a, 16)); }

/// `vg_dot_codes` without SDOT, half of each group at a time.
template <int Lane>
CASTNN_INLINE vi castnn_dot_codes_by_pairs(vi a, vi codes, vi halves) {
  int16x8_t sums = vmlal_s8(vreinterpretq_s16_s32(halves), castnn_first_pairs(codes),
                            castnn_splat_pair<2 * Lane>(a));
  return vreinterpretq_s32_s16(
      vmlal_s8(sums, castnn_second_pairs(codes), castnn_splat_pair<2 * Lane + 1>(a)));
}
template <bool HasDot>
CASTNN_INLINE vi vi_join_halves(vi halves) {
  return HasDot ? halves : vpaddlq_s16(vreinterpretq_s16_s32(halves));
}

using vh = int16x4_t;

CASTNN_INLINE vh vh_load(const int16_t *from) { return vld1_s16(from); }
CASTNN_INLINE void vh_store(int16_t *to, vh a) { vst1_s16(to, a); }
CASTNN_INLINE vi vi_widen_uint16(vh a) { return vmovl_s16(a); }
CASTNN_INLINE vh vh_truncate(vi a) { return vmovn_s32(a); }
