// Vectors of 64-bit numbers, for every CPU target: `vd` holds a double for each lane of a `vf`, and
// `vl` an int64. In GNU C each is a pair of registers, and elsewhere an array of scalars. The same
// operators work on both kinds of *part*.
// SPDX-License-Identifier: MIT-0
#pragma once

constexpr int castnn_lane_count = sizeof(vf) / sizeof(float);

#ifdef CASTNN_GNU_C
using castnn_doubles = double __attribute__((vector_size(sizeof(vf))));
using castnn_int64s = int64_t __attribute__((vector_size(sizeof(vf))));
using castnn_uint64s = uint64_t __attribute__((vector_size(sizeof(vf))));
#define CASTNN_BITS_AS(type, part) ((type)(part))
// A loop would keep the pair in memory.
#define CASTNN_FOR_PARTS(statement)                                                                \
  {                                                                                                \
    constexpr int p = 0;                                                                           \
    statement;                                                                                     \
  }                                                                                                \
  {                                                                                                \
    constexpr int p = 1;                                                                           \
    statement;                                                                                     \
  }
#else
using castnn_doubles = double;
using castnn_int64s = int64_t;
using castnn_uint64s = uint64_t;
#define CASTNN_BITS_AS(type, part) castnn_bits<type>(part)
#define CASTNN_FOR_PARTS(statement)                                                                \
  for (int p = 0; p < castnn_lane_count; ++p)                                                      \
    statement;
#endif

constexpr int castnn_part_lanes = sizeof(castnn_doubles) / sizeof(double);

namespace {
struct vd {
  castnn_doubles part[castnn_lane_count / castnn_part_lanes];
};
struct vl {
  castnn_int64s part[castnn_lane_count / castnn_part_lanes];
};
} // namespace

// Defines a function whose result has `value` in each part `p`.
#define CASTNN_BY_PART(type, signature, value)                                                     \
  CASTNN_VECTOR type signature {                                                                   \
    type result;                                                                                   \
    CASTNN_FOR_PARTS(result.part[p] = (value))                                                     \
    return result;                                                                                 \
  }

// Defines what only moves lanes. A comparison gives a `vl` with all the bits of a lane set or
// clear, and `TYPE_select` takes one.
#define CASTNN_64BIT_MOVES(type, element, parts)                                                   \
  CASTNN_VECTOR parts type##_load_part(const element *from) {                                      \
    parts part;                                                                                    \
    memcpy(&part, from, sizeof part);                                                              \
    return part;                                                                                   \
  }                                                                                                \
  CASTNN_VECTOR void type##_store_part(element *to, parts part) {                                  \
    memcpy(to, &part, sizeof part);                                                                \
  }                                                                                                \
  CASTNN_BY_PART(type, type##_load(const element *from),                                           \
                 type##_load_part(from + p * castnn_part_lanes))                                   \
  CASTNN_VECTOR void type##_store(element *to, type a){CASTNN_FOR_PARTS(type##_store_part(         \
      to + p * castnn_part_lanes, a.part[p]))} CASTNN_PARTIAL_MOVES(type, element)                 \
      CASTNN_MAKE_AND_LANE(type, element)                                                          \
          CASTNN_BY_PART(type, type##_splat(element x), x - parts{}) CASTNN_BY_PART(               \
              type, type##_select(vl m, type a, type b), m.part[p] < 0 ? a.part[p] : b.part[p])
CASTNN_64BIT_MOVES(vd, double, castnn_doubles)
CASTNN_64BIT_MOVES(vl, int64_t, castnn_int64s)

CASTNN_BY_PART(vd, vd_bits(vl a), CASTNN_BITS_AS(castnn_doubles, a.part[p]))
CASTNN_BY_PART(vl, vl_bits(vd a), CASTNN_BITS_AS(castnn_int64s, a.part[p]))

#define CASTNN_64BIT_OPERATOR(type, name, op)                                                      \
  CASTNN_BY_PART(type, type##_##name(type a, type b), a.part[p] op b.part[p])
#define CASTNN_UINT64_OPERATOR(name, op)                                                           \
  CASTNN_BY_PART(vl, vl_##name(vl a, vl b),                                                        \
                 CASTNN_BITS_AS(castnn_int64s, CASTNN_BITS_AS(castnn_uint64s, a.part[p])           \
                                                   op CASTNN_BITS_AS(castnn_uint64s, b.part[p])))
#define CASTNN_64BIT_COMPARISON(type, name, op)                                                    \
  CASTNN_BY_PART(vl, type##_##name(type a, type b),                                                \
                 a.part[p] op b.part[p] ? castnn_int64s{} - 1 : castnn_int64s{})

CASTNN_UINT64_OPERATOR(add, +)
CASTNN_UINT64_OPERATOR(sub, -)
CASTNN_UINT64_OPERATOR(mul, *)
CASTNN_UINT64_OPERATOR(shl, <<)
CASTNN_UINT64_OPERATOR(shr_unsigned, >>)
CASTNN_64BIT_OPERATOR(vl, shr, >>)
CASTNN_64BIT_OPERATOR(vl, and, &)
CASTNN_64BIT_OPERATOR(vl, or, |)
CASTNN_64BIT_OPERATOR(vl, xor, ^)
CASTNN_64BIT_COMPARISON(vl, eq, ==)
CASTNN_64BIT_COMPARISON(vl, lt, <)
CASTNN_BY_PART(vl, vl_max(vl a, vl b), a.part[p] > b.part[p] ? a.part[p] : b.part[p])
CASTNN_BY_PART(vl, vl_min(vl a, vl b), a.part[p] < b.part[p] ? a.part[p] : b.part[p])

CASTNN_64BIT_OPERATOR(vd, add, +)
CASTNN_64BIT_OPERATOR(vd, sub, -)
CASTNN_64BIT_OPERATOR(vd, mul, *)
CASTNN_64BIT_OPERATOR(vd, div, /)
CASTNN_64BIT_COMPARISON(vd, eq, ==)
CASTNN_64BIT_COMPARISON(vd, ne, !=)
CASTNN_64BIT_COMPARISON(vd, lt, <)
CASTNN_64BIT_COMPARISON(vd, le, <=)
CASTNN_BY_PART(vd, vd_neg(vd a), -a.part[p])
CASTNN_VECTOR vd vd_abs(vd a) { return vd_bits(vl_and(vl_bits(a), vl_splat(INT64_MAX))); }

/// All four keep NaN; `bound` is never NaN.
CASTNN_BY_PART(vd, vd_max_const(vd a, vd bound),
               a.part[p] < bound.part[p] ? bound.part[p] : a.part[p])
CASTNN_BY_PART(vd, vd_min_const(vd a, vd bound),
               a.part[p] > bound.part[p] ? bound.part[p] : a.part[p])
CASTNN_VECTOR vd vd_max(vd a, vd b) { return vd_select(vd_ne(a, a), a, vd_max_const(b, a)); }
CASTNN_VECTOR vd vd_min(vd a, vd b) { return vd_select(vd_ne(a, a), a, vd_min_const(b, a)); }

// The rest take an instruction. A target that has them defines them itself.
#if !defined(CASTNN_GNU_C) || !defined(CASTNN_HAS_64BIT_INSTRUCTIONS)
#undef CASTNN_HAS_64BIT_INSTRUCTIONS

#define CASTNN_EACH_LANE(name, to, toElement, from, fromElement, function)                         \
  CASTNN_VECTOR to name(from a) {                                                                  \
    fromElement lanes[castnn_lane_count];                                                          \
    toElement results[castnn_lane_count];                                                          \
    from##_store(lanes, a);                                                                        \
    for (int i = 0; i < castnn_lane_count; ++i)                                                    \
      results[i] = function(lanes[i]);                                                             \
    return to##_load(results);                                                                     \
  }
CASTNN_EACH_LANE(vd_from_f32, vd, double, vf, float, static_cast<double>)
CASTNN_EACH_LANE(vf_from_f64, vf, float, vd, double, static_cast<float>)
CASTNN_EACH_LANE(vd_from_int32, vd, double, vi, int32_t, static_cast<double>)
CASTNN_EACH_LANE(vl_from_int32, vl, int64_t, vi, int32_t, static_cast<int64_t>)
CASTNN_EACH_LANE(vi_from_int64, vi, int32_t, vl, int64_t, static_cast<int32_t>)
/// A lane that no result depends on may hold any number.
CASTNN_INLINE int32_t castnn_to_int32(double x) {
  return x > -0x1p31 && x < 0x1p31 ? static_cast<int32_t>(x) : INT32_MIN;
}
CASTNN_EACH_LANE(vi_from_f64, vi, int32_t, vd, double, castnn_to_int32)
CASTNN_EACH_LANE(vd_sqrt, vd, double, vd, double, sqrt)
CASTNN_EACH_LANE(vd_floor, vd, double, vd, double, floor)
CASTNN_EACH_LANE(vd_ceil, vd, double, vd, double, ceil)
CASTNN_EACH_LANE(vd_round, vd, double, vd, double, rint)
CASTNN_VECTOR vd vd_fma(vd a, vd b, vd c) { return vd_add(vd_mul(a, b), c); }
CASTNN_VECTOR vd vd_accumulate(vd a, vd b, vd sum) { return vd_fma(a, b, sum); }

/// Between the two kinds of mask.
CASTNN_VECTOR vl vl_mask(vm m) { return vl_from_int32(vi_mask(m)); }
CASTNN_VECTOR vm vm_from_64bit(vl m) { return vi_lt(vi_from_int64(m), vi_splat(0)); }

#endif
