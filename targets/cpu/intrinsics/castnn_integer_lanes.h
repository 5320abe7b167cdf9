// The integer operations that every CPU target builds from its loads and stores.
// SPDX-License-Identifier: MIT-0
#pragma once

CASTNN_MAKE_AND_LANE(vi, int32_t)
CASTNN_MAKE_AND_LANE(vb, int8_t)
CASTNN_VECTOR vb vb_splat(int8_t x) { return vb_truncate(vi_splat(x)); }

/// Shifts each byte, and fills it up with zeros.
template <int Count>
CASTNN_VECTOR vi vg_shr_uint8(vi a) {
  return vg_and(vi_shr(a, vi_splat(Count)), vi_splat((0xff >> Count) * 0x01010101));
}

/// The group at `from`, which needs no alignment, in every lane.
CASTNN_VECTOR vi vg_splat(const void *from) {
  int32_t group;
  memcpy(&group, from, sizeof group);
  return vi_splat(group);
}

#include "castnn_fields.h"
#include "castnn_mask_lanes.h"
