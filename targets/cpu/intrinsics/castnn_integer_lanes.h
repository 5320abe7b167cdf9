// The integer operations that every CPU target builds from its loads and stores.
// SPDX-License-Identifier: MIT-0
#pragma once

CASTNN_MAKE_AND_LANE(vi, int32_t)
CASTNN_MAKE_AND_LANE(vb, int8_t)
CASTNN_VECTOR vb vb_splat(int8_t x) { return vb_truncate(vi_splat(x)); }

/// The group at `from`, which needs no alignment, in every lane.
CASTNN_VECTOR vi vg_splat(const void *from) {
  int32_t group;
  memcpy(&group, from, sizeof group);
  return vi_splat(group);
}
