// Vectors of 16-bit floats, with no intrinsics. Every CPU target has these: `vh` holds the bits of
// a float16 or a bfloat16 for each lane of a `vf`.
// SPDX-License-Identifier: MIT-0
#pragma once

#ifdef CASTNN_GNU_C
using vh = int16_t __attribute__((vector_size(2 * CASTNN_LANES)));
#else
using vh = castnn_lanes<int16_t>;
#endif

CASTNN_INLINE vh vh_load(const int16_t *from) {
  vh result;
  memcpy(&result, from, sizeof result);
  return result;
}
CASTNN_INLINE void vh_store(int16_t *to, vh a) { memcpy(to, &a, sizeof a); }

/// Between `vh` and integers that are its bits, extended by their sign.
CASTNN_AT_ONCE(vi, vi_widen_uint16(vh a), __builtin_convertvector(a, vi), a[i])
CASTNN_AT_ONCE(vh, vh_truncate(vi a), __builtin_convertvector(a, vh), static_cast<int16_t>(a[i]))

#include "castnn_software_f16.h"

#include "castnn_16bit_lanes.h"

// Only a target that has the instructions is given the rest.

/// Like `vh_to_bf16`, but may round a denormal to zero.
CASTNN_INLINE vh vh_to_bf16_flushing(vf a) { return vh_to_bf16(a); }

/// Adds the products of each lane's two bfloat16s, the second first.
CASTNN_INLINE vf vf_dot_bf16(vi a, vi b, vf sum) {
  vi high = vi_splat(-0x10000);
  sum = vf_fma(vf_bits(vm_and(a, high)), vf_bits(vm_and(b, high)), sum);
  return vf_fma(vf_bits(vi_shl(a, vi_splat(16))), vf_bits(vi_shl(b, vi_splat(16))), sum);
}
