// The integer operations that are particular to ARMv7's NEON; castnn_portable_integers.h says what
// they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

CASTNN_INLINE int32_t vi_reduce_max(vi a) {
  int32x2_t two = vmax_s32(vget_low_s32(a), vget_high_s32(a));
  return vget_lane_s32(vpmax_s32(two, two), 0);
}

CASTNN_INLINE int16x8_t castnn_narrow(vi a, vi b) {
  return vcombine_s16(vmovn_s32(a), vmovn_s32(b));
}
CASTNN_INLINE vb vb_truncate(vi a) { return vmovn_s16(castnn_narrow(a, a)); }
CASTNN_INLINE vi vi_pack(vi a, vi b) { return vreinterpretq_s32_s16(castnn_narrow(a, b)); }
CASTNN_INLINE vi vi_pack(vi a, vi b, vi c, vi d) {
  return vreinterpretq_s32_s8(
      vcombine_s8(vmovn_s16(castnn_narrow(a, b)), vmovn_s16(castnn_narrow(c, d))));
}

CASTNN_INLINE vi vi_truncate(vf a) { return vcvtq_s32_f32(a); }
CASTNN_INLINE vi vi_round(vf a) { return vi_truncate(vf_round(a)); }

/// One product fits 16 bits, and pairs are added in 32. Given the intrinsics, Clang computes many
/// products ahead, and spills them.
template <bool HasDot, int Lane = 0>
CASTNN_INLINE vi vi_dot_int8(vi a, vi b, vi sum) {
  int16x8_t first, second;
  __asm__ volatile("vmull.s8 %q1, %P3, %P4\n\tvmull.s8 %q2, %P5, %P6\n\t"
                   "vpadal.s16 %q0, %q1\n\tvpadal.s16 %q0, %q2"
                   : "+w"(sum), "=&w"(first), "=&w"(second)
                   : "w"(castnn_splat_pair<2 * Lane>(a)), "w"(castnn_first_pairs(b)),
                     "w"(castnn_splat_pair<2 * Lane + 1>(a)), "w"(castnn_second_pairs(b)));
  return sum;
}
template <bool HasDot, int Lane>
CASTNN_INLINE vi vg_dot_codes(vi a, vi codes, vi halves) {
  return castnn_dot_codes_by_pairs<Lane>(a, codes, halves);
}

#include "castnn_integer_lanes.h"
