// What every CPU target builds from its comparisons: masks as bools, which are bytes in memory.
// SPDX-License-Identifier: MIT-0
#pragma once

CASTNN_VECTOR vi vi_select(vm m, vi a, vi b) {
  return vi_bits(vf_select(m, vf_bits(a), vf_bits(b)));
}

CASTNN_VECTOR vm vm_from_bytes(vb a) { return vi_lt(vi_splat(0), vi_widen_unsigned(a)); }
CASTNN_VECTOR vb vm_to_bytes(vm m) {
  return vb_truncate(vi_shr_unsigned(vi_mask(m), vi_splat(31)));
}

CASTNN_VECTOR vm vm_load(const uint8_t *from) {
  return vm_from_bytes(vb_load(reinterpret_cast<const int8_t *>(from)));
}
CASTNN_VECTOR void vm_store(uint8_t *to, vm m) {
  vb_store(reinterpret_cast<int8_t *>(to), vm_to_bytes(m));
}
template <int Count>
CASTNN_VECTOR vm vm_load_first(const uint8_t *from) {
  return vm_from_bytes(vb_load_first<Count>(reinterpret_cast<const int8_t *>(from)));
}
template <int Count>
CASTNN_VECTOR void vm_store_first(uint8_t *to, vm m) {
  vb_store_first<Count>(reinterpret_cast<int8_t *>(to), vm_to_bytes(m));
}
template <typename... Bools>
CASTNN_VECTOR vm vm_make(Bools... lanes) {
  return vi_lt(vi_splat(0), vi_make(static_cast<int32_t>(lanes)...));
}
template <int Lane>
CASTNN_VECTOR bool vm_lane(vm m) {
  return vi_lane<Lane>(vi_mask(m)) != 0;
}
