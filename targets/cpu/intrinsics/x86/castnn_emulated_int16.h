// What integer Winograd needs of AVX-512 beyond the portable vectors, for CASTNN_EMULATE_VECTORS.
// SPDX-License-Identifier: MIT-0
#pragma once

/// The portable `vi_madd_int16` takes only 8-bit factors, so kernels are told to use VNNI.
CASTNN_INLINE bool castnn_has(const castnn_call *, uint32_t) { return true; }

CASTNN_LONG vi vi_vpdpwssd(vi a, vi b, vi sum) {
  sum = vi_add(sum, vi_mul(castnn_signed_field<16, 0>(a), castnn_signed_field<16, 0>(b)));
  return vi_add(sum, vi_mul(castnn_signed_field<16, 1>(a), castnn_signed_field<16, 1>(b)));
}

#define CASTNN_ON_INT16(name)                                                                      \
  CASTNN_LONG vi vg_##name(vi a, vi b) {                                                           \
    vi high = vi_##name(castnn_signed_field<16, 1>(a), castnn_signed_field<16, 1>(b));             \
    return vi_or(vi_and(vi_##name(a, b), vi_splat(0xffff)), vi_shl(high, vi_splat(16)));           \
  }
CASTNN_ON_INT16(add)
CASTNN_ON_INT16(sub)
CASTNN_ON_INT16(mul)
