// Vectors to and from float16, for a CPU with no instruction for that. They follow the scalar
// functions of castnn_scalar.h, with no branch.
// SPDX-License-Identifier: MIT-0
#pragma once

CASTNN_VECTOR vf vf_from_f16(vh a) {
  vi bits = vi_widen_uint16(a);
  vi size = vi_and(bits, vi_splat(0x7fff));
  vi rebias = vi_splat(112 << 23);
  vi normal = vi_add(vi_add(vi_shl(size, vi_splat(13)), rebias),
                     vi_and(vi_mask(vi_lt(vi_splat(0x7bff), size)), rebias));
  vi denormal = vi_bits(vf_mul(vf_convert(size), vf_splat(0x1p-24f)));
  vi magnitude = vi_select(vi_lt(size, vi_splat(0x400)), denormal, normal);
  return vf_bits(vi_or(magnitude, vi_and(bits, vi_splat(INT32_MIN))));
}

CASTNN_VECTOR vh vh_to_f16(vf a) {
  vi size = vi_bits(vf_abs(a));
  vi last = vi_and(vi_shr(size, vi_splat(13)), vi_splat(1));
  vi normal = vi_shr(vi_add(vi_add(size, vi_splat(0xfff - (112 << 23))), last), vi_splat(13));
  vi denormal = vi_sub(vi_bits(vf_add(vf_abs(a), vf_splat(0.5f))), vi_splat(126 << 23));
  vi half = vi_select(vi_lt(size, vi_splat(113 << 23)), denormal, vi_min(normal, vi_splat(0x7c00)));
  half = vi_select(vi_lt(vi_splat(0x7f800000), size), vi_splat(0x7e00), half);
  return vh_truncate(vi_or(half, vi_and(vi_shr(vi_bits(a), vi_splat(16)), vi_splat(0x8000))));
}
