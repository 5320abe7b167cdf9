// The instructions of SIMD128 for 64-bit lanes; castnn_64bit_lanes.h says what they mean.
// SPDX-License-Identifier: MIT-0
#pragma once

#define CASTNN_HAS_64BIT_INSTRUCTIONS
#include "castnn_64bit_lanes.h"

/// The two lanes that become part `p`, as the first two.
CASTNN_INLINE vi castnn_lanes_of_part(vi a, int p) {
  return p == 0 ? a : wasm_i64x2_shuffle(a, a, 1, 1);
}
CASTNN_BY_PART(vd, vd_from_f32(vf a),
               (castnn_doubles)wasm_f64x2_promote_low_f32x4(castnn_lanes_of_part(vi_bits(a), p)))
CASTNN_BY_PART(vd, vd_from_int32(vi a),
               (castnn_doubles)wasm_f64x2_convert_low_i32x4(castnn_lanes_of_part(a, p)))
CASTNN_BY_PART(vl, vl_from_int32(vi a),
               (castnn_int64s)wasm_i64x2_extend_low_i32x4(castnn_lanes_of_part(a, p)))
CASTNN_INLINE vf vf_from_f64(vd a) {
  return vf_bits(wasm_i64x2_shuffle(wasm_f32x4_demote_f64x2_zero((vi)a.part[0]),
                                    wasm_f32x4_demote_f64x2_zero((vi)a.part[1]), 0, 2));
}
CASTNN_INLINE vi vi_from_f64(vd a) {
  return wasm_i64x2_shuffle(wasm_i32x4_trunc_sat_f64x2_zero((vi)a.part[0]),
                            wasm_i32x4_trunc_sat_f64x2_zero((vi)a.part[1]), 0, 2);
}
CASTNN_INLINE vi vi_from_int64(vl a) {
  return wasm_i32x4_shuffle((vi)a.part[0], (vi)a.part[1], 0, 2, 4, 6);
}

CASTNN_BY_PART(vd, vd_sqrt(vd a), (castnn_doubles)wasm_f64x2_sqrt((vi)a.part[p]))
CASTNN_BY_PART(vd, vd_floor(vd a), (castnn_doubles)wasm_f64x2_floor((vi)a.part[p]))
CASTNN_BY_PART(vd, vd_ceil(vd a), (castnn_doubles)wasm_f64x2_ceil((vi)a.part[p]))
CASTNN_BY_PART(vd, vd_round(vd a), (castnn_doubles)wasm_f64x2_nearest((vi)a.part[p]))
CASTNN_INLINE vd vd_fma(vd a, vd b, vd c) { return vd_add(vd_mul(a, b), c); }
CASTNN_INLINE vd vd_accumulate(vd a, vd b, vd sum) { return vd_fma(a, b, sum); }

CASTNN_INLINE vl vl_mask(vm m) { return vl_from_int32(m); }
CASTNN_INLINE vm vm_from_64bit(vl m) { return vi_from_int64(m); }
