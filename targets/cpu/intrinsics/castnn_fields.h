// Arithmetic on a `vi` as *fields*: a whole register of 8-bit or 16-bit integers of type `T`. A
// comparison sets all the bits of a field, or none.
// SPDX-License-Identifier: MIT-0
#pragma once

/// Fields and groups differ only for the compiler that made the kernel.
CASTNN_VECTOR vi vi_same(vi a) { return a; }

// Defines a function with `value` in each field, of the operands' fields `x` and `y`.
#ifdef CASTNN_GNU_C
#define CASTNN_BY_FIELD(name, value)                                                               \
  template <typename T>                                                                            \
  CASTNN_VECTOR vi vi_##name##_fields(vi a, vi b) {                                                \
    typedef T Fields __attribute__((vector_size(sizeof(vi))));                                     \
    const Fields x = (Fields)a, y = (Fields)b;                                                     \
    return (vi)(value);                                                                            \
  }
#define CASTNN_ALL_BITS(comparison) (comparison)
#define CASTNN_UNSIGNED(field) (field)
#else
#define CASTNN_BY_FIELD(name, value)                                                               \
  template <typename T>                                                                            \
  CASTNN_VECTOR vi vi_##name##_fields(vi a, vi b) {                                                \
    T left[sizeof(vi) / sizeof(T)], right[sizeof(vi) / sizeof(T)];                                 \
    vg_store(left, a);                                                                             \
    vg_store(right, b);                                                                            \
    for (size_t i = 0; i < sizeof(vi) / sizeof(T); ++i) {                                          \
      const T x = left[i], y = right[i];                                                           \
      left[i] = static_cast<T>(value);                                                             \
    }                                                                                              \
    return vg_load(left);                                                                          \
  }
#define CASTNN_ALL_BITS(comparison) ((comparison) ? -1 : 0)
#define CASTNN_UNSIGNED(field) static_cast<uint32_t>(field)
#endif

CASTNN_BY_FIELD(add, x + y)
CASTNN_BY_FIELD(sub, x - y)
CASTNN_BY_FIELD(mul, CASTNN_UNSIGNED(x) * y)
CASTNN_BY_FIELD(max, x > y ? x : y)
CASTNN_BY_FIELD(min, x < y ? x : y)
CASTNN_BY_FIELD(eq, CASTNN_ALL_BITS(x == y))
CASTNN_BY_FIELD(lt, CASTNN_ALL_BITS(x < y))
