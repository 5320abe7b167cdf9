// The integer operations of quantised models, with no intrinsics. Every CPU target has these: `vb`
// holds an int8 or a uint8 for each lane of a `vi`.
// SPDX-License-Identifier: MIT-0
#pragma once

#ifdef CASTNN_GNU_C
using vb = int8_t __attribute__((vector_size(CASTNN_LANES)));
#else
using vb = castnn_lanes<int8_t>;
#endif

// Vectors that emulate a wider target become much code, which would take minutes to compile inline.
#if CASTNN_LANES > 4 && defined(CASTNN_GNU_C)
#define CASTNN_LONG static __attribute__((noinline, unused))
#else
#define CASTNN_LONG CASTNN_INLINE
#endif

CASTNN_MOVES(vi, int32_t)
CASTNN_MOVES(vb, int8_t)

CASTNN_BY_LANE(vi, vi_mul(vi a, vi b), static_cast<int32_t>(static_cast<uint32_t>(a[i]) * b[i]))
CASTNN_AT_ONCE(vi, vi_max(vi a, vi b), a > b ? a : b, a[i] > b[i] ? a[i] : b[i])
CASTNN_AT_ONCE(vi, vi_min(vi a, vi b), a < b ? a : b, a[i] < b[i] ? a[i] : b[i])
CASTNN_INLINE int32_t vi_reduce_max(vi a) {
  for (int i = 1; i < CASTNN_LANES; ++i)
    a[0] = castnn_max<int32_t, int32_t>(a[0], a[i]);
  return a[0];
}

/// Converts each lane as C does.
template <typename To, typename From>
CASTNN_LONG To castnn_convert_lanes(From a) {
#ifdef CASTNN_GNU_C
  return __builtin_convertvector(a, To);
#else
  To result = {};
  for (int i = 0; i < CASTNN_LANES; ++i)
    result[i] = static_cast<decltype(+result[i])>(a[i]);
  return result;
#endif
}
CASTNN_INLINE vi vi_widen(vb a) { return castnn_convert_lanes<vi>(a); }
CASTNN_INLINE vi vi_widen_unsigned(vb a) { return vm_and(vi_widen(a), vi_splat(0xff)); }
/// Keeps the low byte of each lane.
CASTNN_INLINE vb vb_truncate(vi a) { return castnn_convert_lanes<vb>(a); }

/// Both give `bound`, which is never NaN, for NaN.
CASTNN_LONG vf vf_maxnum(vf a, vf bound) { return vf_select(vf_lt(bound, a), a, bound); }
CASTNN_LONG vf vf_minnum(vf a, vf bound) { return vf_select(vf_lt(a, bound), a, bound); }
/// Toward zero, and to the nearest even; the result must fit.
CASTNN_INLINE vi vi_truncate(vf a) { return castnn_convert_lanes<vi>(a); }
CASTNN_LONG vi vi_round(vf a) {
  vi whole = vi_truncate(a);
  vf rest = vf_sub(a, vf_convert(whole));
  // An odd number gives way to a rest of one half, and an even one only to more.
  vf limit = vf_bits(vi_sub(vi_bits(vf_splat(0.5f)), vm_and(whole, vi_splat(1))));
  return vi_add(vi_sub(whole, vf_lt(limit, rest)), vf_lt(rest, vf_neg(limit)));
}

// In a dot product each lane of a `vi` holds a *group*: two int16, or four int8 or uint8. A
// target has the functions for the kind that its `InstructionSet` names.

template <typename T>
CASTNN_INLINE vi vg_load(const T *from) {
  vi result;
  memcpy(&result, from, sizeof result);
  return result;
}
template <typename T>
CASTNN_INLINE void vg_store(T *to, vi a) {
  memcpy(to, &a, sizeof a);
}
/// The lanes of two vectors as uint16, or of four as uint8, which they must fit.
template <typename Field, typename... Vectors>
CASTNN_INLINE vi castnn_pack(Vectors... vectors) {
  const vi all[] = {vectors...};
  int32_t lanes[sizeof...(vectors) * CASTNN_LANES];
  memcpy(lanes, all, sizeof all);
  Field fields[sizeof(vi) / sizeof(Field)];
  for (size_t i = 0; i < sizeof(vi) / sizeof(Field); ++i)
    fields[i] = static_cast<Field>(lanes[i]);
  return vg_load(fields);
}
CASTNN_LONG vi vi_pack(vi a, vi b) { return castnn_pack<uint16_t>(a, b); }
CASTNN_LONG vi vi_pack(vi a, vi b, vi c, vi d) { return castnn_pack<uint8_t>(a, b, c, d); }
/// Loads two int8 or uint8 for each lane, as int16.
template <typename Element>
CASTNN_INLINE vi castnn_load_widened(const int8_t *from) {
#ifdef CASTNN_GNU_C
  typedef Element Int8Vector __attribute__((vector_size(2 * CASTNN_LANES)));
  using Int16Vector = int16_t __attribute__((vector_size(4 * CASTNN_LANES)));
  Int8Vector loaded;
  memcpy(&loaded, from, sizeof loaded);
  return castnn_bits<vi>(__builtin_convertvector(loaded, Int16Vector));
#else
  int16_t widened[2 * CASTNN_LANES];
  for (int i = 0; i < 2 * CASTNN_LANES; ++i)
    widened[i] = static_cast<Element>(from[i]);
  return vg_load(widened);
#endif
}
CASTNN_INLINE vi vg_load_widened(const int8_t *from) { return castnn_load_widened<int8_t>(from); }
CASTNN_INLINE vi vg_load_widened_unsigned(const int8_t *from) {
  return castnn_load_widened<uint8_t>(from);
}
CASTNN_INLINE vi vi_and(vi a, vi b) { return vm_and(a, b); }
CASTNN_INLINE vi vi_or(vi a, vi b) { return vm_or(a, b); }
CASTNN_INLINE vi vi_xor(vi a, vi b) { return vm_xor(a, b); }

/// Field `Number`, of `Bits` bits, of each lane.
template <int Bits, int Number>
CASTNN_INLINE vi castnn_signed_field(vi a) {
  return vi_shr(vi_shl(a, vi_splat(32 - Bits - Bits * Number)), vi_splat(32 - Bits));
}

/// The sum of the products in each lane. Here the factors were 8-bit, and `b`'s signed, so each
/// product fits 16 bits.
CASTNN_INLINE vi vi_madd_int16(vi a, vi b) {
#ifdef CASTNN_GNU_C
  using Uint16Vector = uint16_t __attribute__((vector_size(4 * CASTNN_LANES)));
  vi products = castnn_bits<vi>(castnn_bits<Uint16Vector>(a) * castnn_bits<Uint16Vector>(b));
  return vi_add(castnn_signed_field<16, 0>(products), castnn_signed_field<16, 1>(products));
#else
  return vi_add(vi_mul(castnn_signed_field<16, 0>(a), castnn_signed_field<16, 0>(b)),
                vi_mul(castnn_signed_field<16, 1>(a), castnn_signed_field<16, 1>(b)));
#endif
}
/// An addition whose result should take the register of `sum`.
CASTNN_INLINE vi vi_accumulate(vi sum, vi products) { return vi_add(sum, products); }

/// Adds the products of uint8 in `a` and int8 in `b` to `sum`, as `vpdpbusd` does. A kernel that
/// calls this comes twice: with `HasDot` it may use the instructions that `castnn_has_dot` vouches
/// for.
template <bool HasDot>
CASTNN_LONG vi vi_dot_uint8(vi a, vi b, vi sum) {
  uint8_t left[sizeof a];
  int8_t right[sizeof b];
  uint32_t sums[CASTNN_LANES];
  vg_store(left, a);
  vg_store(right, b);
  vg_store(sums, sum);
  for (int i = 0; i < 4 * CASTNN_LANES; ++i)
    sums[i / 4] += static_cast<uint32_t>(left[i] * right[i]);
  return vg_load(sums);
}

CASTNN_INLINE vi vg_and(vi a, vi b) { return vm_and(a, b); }

/// Adds the products of int8 in `a` and of `codes`, which are below 16, to the two int16 in each
/// lane of `halves`. Those start as zero and take up to eight such steps. Only `vi_join_halves`
/// reads them, so with `HasDot` a lane holds their sum instead.
template <bool HasDot>
CASTNN_LONG vi vg_dot_codes(vi a, vi codes, vi halves) {
#ifdef CASTNN_GNU_C
  using Int16Vector = int16_t __attribute__((vector_size(4 * CASTNN_LANES)));
  auto pairs = castnn_bits<Int16Vector>(a);
  auto even = castnn_bits<Int16Vector>(vi_shl(a, vi_splat(8))) >> 8;
  auto both = castnn_bits<Int16Vector>(codes);
  return castnn_bits<vi>(castnn_bits<Int16Vector>(halves) + even * (both & 15) +
                         (pairs >> 8) * (both >> 8));
#else
  return vi_dot_uint8<HasDot>(codes, a, halves);
#endif
}
template <bool HasDot>
CASTNN_INLINE vi vi_join_halves(vi halves) {
#ifdef CASTNN_GNU_C
  return vi_add(castnn_signed_field<16, 0>(halves), castnn_signed_field<16, 1>(halves));
#else
  return halves;
#endif
}

CASTNN_INLINE bool castnn_has_dot(const castnn_call *) { return false; }

#include "castnn_integer_lanes.h"
