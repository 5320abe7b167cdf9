// The operations on 16-bit floats that every CPU target builds from its own few.
// SPDX-License-Identifier: MIT-0
#pragma once

CASTNN_PARTIAL_MOVES(vh, int16_t)
CASTNN_MAKE_AND_LANE(vh, int16_t)
CASTNN_VECTOR vh vh_splat(int16_t x) { return vh_truncate(vi_splat(x)); }

CASTNN_VECTOR vf vf_from_bf16(vh a) { return vf_bits(vi_shl(vi_widen_uint16(a), vi_splat(16))); }

/// Just under half a unit, and the last bit that is kept, round to the nearest even.
CASTNN_VECTOR vh vh_to_bf16(vf a) {
  vi bits = vi_bits(vf_select(vf_ne(a, a), vf_splat(NAN), a));
  vi minusLast = vi_shr(vi_shl(bits, vi_splat(15)), vi_splat(31));
  return vh_truncate(vi_shr(vi_sub(vi_add(bits, vi_splat(0x7fff)), minusLast), vi_splat(16)));
}
