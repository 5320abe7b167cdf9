// The integer operations that every CPU target builds from its loads and stores.
// SPDX-License-Identifier: MIT-0
#pragma once

#ifndef CASTNN_VECTOR
#define CASTNN_VECTOR CASTNN_INLINE
#endif

CASTNN_VECTOR vb vb_splat(int8_t x) { return vb_narrow(vi_splat(x)); }

template <typename... Integers>
CASTNN_VECTOR vi vi_make(Integers... lanes) {
  const int32_t all[] = {lanes...};
  return vi_load(all);
}
template <typename... Bytes>
CASTNN_VECTOR vb vb_make(Bytes... lanes) {
  const int8_t all[] = {lanes...};
  return vb_load(all);
}

template <int Lane>
CASTNN_VECTOR int32_t vi_lane(vi a) {
  int32_t all[sizeof(vi) / sizeof(int32_t)];
  vi_store(all, a);
  return all[Lane];
}
template <int Lane>
CASTNN_VECTOR int8_t vb_lane(vb a) {
  int8_t all[sizeof(vi) / sizeof(int32_t)];
  vb_store(all, a);
  return all[Lane];
}

/// The group at `from`, which needs no alignment, in every lane.
CASTNN_VECTOR vi vg_splat(const void *from) {
  int32_t group;
  memcpy(&group, from, sizeof group);
  return vi_splat(group);
}
