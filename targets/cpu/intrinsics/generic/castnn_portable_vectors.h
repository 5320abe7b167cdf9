// Vectors of CASTNN_LANES lanes with no intrinsics. Every CPU target's header has these functions:
// `vf` holds floats, `vi` 32-bit integers and `vm` the results of comparisons.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_lanes.h"

#ifndef CASTNN_LANES
#define CASTNN_LANES 4
#endif
#define CASTNN_TARGET CASTNN_KEEP_ORDER
#define CASTNN_VECTOR CASTNN_INLINE

#ifdef CASTNN_GNU_C
// No vector crosses a function boundary that another file sees.
#pragma GCC diagnostic ignored "-Wpsabi"
using vf = float __attribute__((vector_size(4 * CASTNN_LANES)));
using vi = int32_t __attribute__((vector_size(4 * CASTNN_LANES)));
#else
namespace {
template <typename T>
struct castnn_lanes {
  T lanes[CASTNN_LANES];
  T &operator[](int lane) { return lanes[lane]; }
};
} // namespace
using vf = castnn_lanes<float>;
using vi = castnn_lanes<int32_t>;
#endif
using vm = vi;

// Defines a function whose result has the value `lane` in each lane `i`.
#define CASTNN_BY_LANE(type, signature, lane)                                                      \
  CASTNN_INLINE type signature {                                                                   \
    type result = {};                                                                              \
    for (int i = 0; i < CASTNN_LANES; ++i)                                                         \
      result[i] = lane;                                                                            \
    return result;                                                                                 \
  }
// The same, where GNU C can say it of `whole` vectors.
#ifdef CASTNN_GNU_C
#define CASTNN_AT_ONCE(type, signature, whole, lane)                                               \
  CASTNN_INLINE type signature { return whole; }
#else
#define CASTNN_AT_ONCE(type, signature, whole, lane) CASTNN_BY_LANE(type, signature, lane)
#endif
#define CASTNN_OPERATOR(type, name, op)                                                            \
  CASTNN_AT_ONCE(type, name(type a, type b), a op b, a[i] op b[i])
#define CASTNN_COMPARISON(name, op)                                                                \
  CASTNN_AT_ONCE(vm, name(vf a, vf b), a op b, a[i] op b[i] ? -1 : 0)

CASTNN_AT_ONCE(vf, vf_splat(float x), x - vf{}, x)
CASTNN_AT_ONCE(vi, vi_splat(int32_t x), x - vi{}, x)
CASTNN_INLINE vm vm_splat(bool x) { return vi_splat(x ? -1 : 0); }

#define CASTNN_MOVES(type, element)                                                                \
  CASTNN_PARTIAL_MOVES(type, element)                                                              \
  CASTNN_INLINE type type##_load(const element *from) {                                            \
    return type##_load_first<CASTNN_LANES>(from);                                                  \
  }                                                                                                \
  CASTNN_INLINE void type##_store(element *to, type a) { type##_store_first<CASTNN_LANES>(to, a); }
CASTNN_MOVES(vf, float)
template <typename... Floats>
CASTNN_INLINE vf vf_make(Floats... lanes) {
  return vf{lanes...};
}
CASTNN_SHUFFLE()
template <int Lane>
CASTNN_INLINE float vf_lane(vf a) {
  return a[Lane];
}

CASTNN_OPERATOR(vf, vf_add, +)
CASTNN_OPERATOR(vf, vf_sub, -)
CASTNN_OPERATOR(vf, vf_mul, *)
CASTNN_OPERATOR(vf, vf_div, /)
CASTNN_AT_ONCE(vf, vf_neg(vf a), -a, -a[i])
CASTNN_BY_LANE(vf, vf_abs(vf a), fabsf(a[i]))
CASTNN_BY_LANE(vf, vf_sqrt(vf a), sqrtf(a[i]))
CASTNN_BY_LANE(vf, vf_floor(vf a), floorf(a[i]))
CASTNN_BY_LANE(vf, vf_ceil(vf a), ceilf(a[i]))
CASTNN_BY_LANE(vf, vf_round(vf a), rintf(a[i]))
CASTNN_INLINE vf vf_fma(vf a, vf b, vf c) { return vf_add(vf_mul(a, b), c); }
/// The same, for a result that should take the register of `sum`.
CASTNN_INLINE vf vf_accumulate(vf a, vf b, vf sum) { return vf_fma(a, b, sum); }
/// `a[Lane] * b + c`; only targets that have the instruction are given it.
template <int Lane>
CASTNN_INLINE vf vf_fma_lane(vf a, vf b, vf c) {
  return vf_fma(vf_splat(a[Lane]), b, c);
}
CASTNN_INLINE float vf_reduce_add(vf a) {
  for (int half = CASTNN_LANES / 2; half > 0; half /= 2)
    for (int i = 0; i < half; ++i)
      a[i] += a[i + half];
  return a[0];
}

CASTNN_COMPARISON(vf_eq, ==)
CASTNN_COMPARISON(vf_ne, !=)
CASTNN_COMPARISON(vf_lt, <)
CASTNN_COMPARISON(vf_le, <=)
CASTNN_OPERATOR(vm, vm_and, &)
CASTNN_OPERATOR(vm, vm_or, |)
CASTNN_OPERATOR(vm, vm_xor, ^)
CASTNN_AT_ONCE(vf, vf_select(vm m, vf a, vf b), m ? a : b, m[i] ? a[i] : b[i])

/// All four keep NaN; `bound` is never NaN.
CASTNN_INLINE vf vf_max_const(vf a, vf bound) { return vf_select(vf_lt(a, bound), bound, a); }
CASTNN_INLINE vf vf_min_const(vf a, vf bound) { return vf_select(vf_lt(bound, a), bound, a); }
CASTNN_INLINE vf vf_max(vf a, vf b) { return vf_select(vf_ne(b, b), b, vf_max_const(a, b)); }
CASTNN_INLINE vf vf_min(vf a, vf b) { return vf_select(vf_ne(b, b), b, vf_min_const(a, b)); }
CASTNN_INLINE float vf_reduce_max(vf a) {
  for (int i = 1; i < CASTNN_LANES; ++i)
    a[0] = castnn_max<float, float>(a[0], a[i]);
  return a[0];
}

CASTNN_BY_LANE(vi, vi_add(vi a, vi b), static_cast<int32_t>(static_cast<uint32_t>(a[i]) + b[i]))
CASTNN_BY_LANE(vi, vi_sub(vi a, vi b), static_cast<int32_t>(static_cast<uint32_t>(a[i]) - b[i]))
CASTNN_BY_LANE(vi, vi_shl(vi a, vi b), static_cast<int32_t>(static_cast<uint32_t>(a[i]) << b[i]))
CASTNN_OPERATOR(vi, vi_shr, >>)
CASTNN_BY_LANE(vf, vf_convert(vi a), static_cast<float>(a[i]))
CASTNN_INLINE vf vf_bits(vi a) { return castnn_bits<vf>(a); }
CASTNN_INLINE vi vi_bits(vf a) { return castnn_bits<vi>(a); }
CASTNN_BY_LANE(vi, vi_shr_unsigned(vi a, vi b),
               static_cast<int32_t>(static_cast<uint32_t>(a[i]) >> b[i]))
CASTNN_AT_ONCE(vm, vi_eq(vi a, vi b), a == b, a[i] == b[i] ? -1 : 0)
CASTNN_AT_ONCE(vm, vi_lt(vi a, vi b), a < b, a[i] < b[i] ? -1 : 0)
/// -1 where `m` holds, and else 0.
CASTNN_INLINE vi vi_mask(vm m) { return m; }
/// Kernels mostly ask this about what is rare.
CASTNN_INLINE bool vm_any(vm m) {
  for (int i = 1; i < CASTNN_LANES; ++i)
    m[0] |= m[i];
  return CASTNN_UNLIKELY(m[0] != 0);
}
CASTNN_BY_LANE(vf, vf_gather(const float *from, vi at), from[at[i]])
CASTNN_BY_LANE(vi, vi_gather(const int32_t *from, vi at), from[at[i]])

#include "castnn_portable_integers.h"

#include "castnn_portable_16bit.h"

#include "castnn_64bit_lanes.h"
