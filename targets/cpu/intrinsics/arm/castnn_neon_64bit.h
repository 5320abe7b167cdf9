// The instructions of NEON for 64-bit lanes; castnn_64bit_lanes.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

#define CASTNN_HAS_64BIT_INSTRUCTIONS
#include "castnn_64bit_lanes.h"

#ifdef CASTNN_HAS_64BIT_INSTRUCTIONS

CASTNN_BY_PART(vd, vd_from_f32(vf a), p == 0 ? vcvt_f64_f32(vget_low_f32(a)) : vcvt_high_f64_f32(a))
CASTNN_BY_PART(vl, vl_from_int32(vi a), p == 0 ? vmovl_s32(vget_low_s32(a)) : vmovl_high_s32(a))
CASTNN_BY_PART(vd, vd_from_int32(vi a), vcvtq_f64_s64(vl_from_int32(a).part[p]))
CASTNN_INLINE vf vf_from_f64(vd a) { return vcvt_high_f32_f64(vcvt_f32_f64(a.part[0]), a.part[1]); }
CASTNN_INLINE vi vi_from_int64(vl a) { return vuzp1q_s32((vi)a.part[0], (vi)a.part[1]); }
CASTNN_INLINE vi vi_from_f64(vd a) {
  return vuzp1q_s32((vi)vcvtq_s64_f64(a.part[0]), (vi)vcvtq_s64_f64(a.part[1]));
}

CASTNN_BY_PART(vd, vd_sqrt(vd a), vsqrtq_f64(a.part[p]))
CASTNN_BY_PART(vd, vd_floor(vd a), vrndmq_f64(a.part[p]))
CASTNN_BY_PART(vd, vd_ceil(vd a), vrndpq_f64(a.part[p]))
CASTNN_BY_PART(vd, vd_round(vd a), vrndnq_f64(a.part[p]))
CASTNN_BY_PART(vd, vd_fma(vd a, vd b, vd c), vfmaq_f64(c.part[p], a.part[p], b.part[p]))
CASTNN_INLINE vd vd_accumulate(vd a, vd b, vd sum) { return vd_fma(a, b, sum); }

CASTNN_INLINE vl vl_mask(vm m) { return vl_from_int32(vi_mask(m)); }
CASTNN_INLINE vm vm_from_64bit(vl m) { return vreinterpretq_u32_s32(vi_from_int64(m)); }

#endif
