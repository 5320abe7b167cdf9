// ARMv7's NEON flushes denormals whatever the mode, so a kernel that keeps them has VFP compute its
// floats lane by lane, and compares them as integers.
// SPDX-License-Identifier: MIT-0
#pragma once

CASTNN_BY_VFP(vf, vf_add, vf_make, x + y)
CASTNN_BY_VFP(vf, vf_sub, vf_make, x - y)
CASTNN_BY_VFP(vf, vf_mul, vf_make, x *y)
CASTNN_INLINE vf vf_fma(vf a, vf b, vf c) { return vf_add(vf_mul(a, b), c); }
CASTNN_INLINE vf vf_accumulate(vf a, vf b, vf sum) { return vf_fma(a, b, sum); }
template <int Lane>
CASTNN_INLINE vf vf_fma_lane(vf a, vf b, vf c) {
  return vf_fma(vf_splat(vf_lane<Lane>(a)), b, c);
}

/// Integers in the order of the floats, with one for both zeros.
CASTNN_INLINE vi castnn_rank(vf a) {
  vi sign = vshrq_n_s32(vi_bits(a), 31);
  return vi_sub(vi_xor(vi_bits(vf_abs(a)), sign), sign);
}

// NEON's own comparison rules out NaN, and the ranks decide among what it takes for zero.
CASTNN_INLINE vm vf_eq(vf a, vf b) {
  return vm_and(vceqq_f32(a, b), vi_eq(castnn_rank(a), castnn_rank(b)));
}
CASTNN_INLINE vm vf_lt(vf a, vf b) {
  return vm_and(vcleq_f32(a, b), vi_lt(castnn_rank(a), castnn_rank(b)));
}
CASTNN_INLINE vm vf_le(vf a, vf b) {
  return vm_and(vcleq_f32(a, b), vcleq_s32(castnn_rank(a), castnn_rank(b)));
}
CASTNN_INLINE vf vf_max(vf a, vf b) {
  return vf_select(vm_and(vceqq_f32(b, b), vmvnq_u32(vf_lt(a, b))), a, b);
}
CASTNN_INLINE vf vf_min(vf a, vf b) {
  return vf_select(vm_and(vceqq_f32(b, b), vmvnq_u32(vf_lt(b, a))), a, b);
}
