// Macros that define the vector functions which only move lanes, for any target. A target's header
// says in CASTNN_VECTOR how its functions are declared.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_scalar.h"

/// Up to eight bytes, the first lowest. Compilers would copy an odd number through the stack, and
/// the load from there waits for the stores.
template <int Count>
CASTNN_INLINE uint64_t castnn_load_bytes(const int8_t *from) {
  constexpr int piece = Count == 8 ? 8 : Count >= 4 ? 4 : Count >= 2 ? 2 : 1;
  uint64_t bytes = 0;
  memcpy(&bytes, from, piece);
  if constexpr (Count > piece)
    bytes |= castnn_load_bytes<Count - piece>(from + piece) << 8 * piece;
  return bytes;
}

// Defines `TYPE_load_first` and `TYPE_store_first`, which touch no memory beyond the first `Count`
// lanes. The others are loaded as zero.
#define CASTNN_PARTIAL_MOVES(type, element)                                                        \
  template <int Count>                                                                             \
  CASTNN_VECTOR type type##_load_first(const element *from) {                                      \
    type result = {};                                                                              \
    memcpy(&result, from, Count * sizeof(element));                                                \
    return result;                                                                                 \
  }                                                                                                \
  template <int Count>                                                                             \
  CASTNN_VECTOR void type##_store_first(element *to, type a) {                                     \
    memcpy(to, &a, Count * sizeof(element));                                                       \
  }

// Defines `TYPE_make`, which takes a scalar for each lane, and `TYPE_lane`, which gives one back.
#define CASTNN_MAKE_AND_LANE(type, element)                                                        \
  template <typename... Elements>                                                                  \
  CASTNN_VECTOR type type##_make(Elements... lanes) {                                              \
    const element all[] = {lanes...};                                                              \
    return type##_load(all);                                                                       \
  }                                                                                                \
  template <int Lane>                                                                              \
  CASTNN_VECTOR element type##_lane(type a) {                                                      \
    element all[sizeof(vf) / sizeof(float)];                                                       \
    type##_store(all, a);                                                                          \
    return all[Lane];                                                                              \
  }

// Defines `vf_shuffle`, whose result has the given lanes of `a` followed by `b`.
#if defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 12)
#define CASTNN_SHUFFLE()                                                                           \
  template <int... Lanes>                                                                          \
  CASTNN_VECTOR vf vf_shuffle(vf a, vf b) {                                                        \
    return __builtin_shufflevector(a, b, Lanes...);                                                \
  }
#else
#define CASTNN_SHUFFLE()                                                                           \
  template <int... Lanes>                                                                          \
  CASTNN_VECTOR vf vf_shuffle(vf a, vf b) {                                                        \
    float both[2 * sizeof...(Lanes)];                                                              \
    vf_store(both, a);                                                                             \
    vf_store(both + sizeof...(Lanes), b);                                                          \
    return vf_make(both[Lanes]...);                                                                \
  }
#endif
