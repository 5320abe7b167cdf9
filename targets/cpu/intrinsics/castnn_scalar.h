// What every CPU kernel needs: how it is compiled, and the scalar operations that C lacks.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_kernel.h"

// The C++ library's wrapper of this header takes longer to compile than most kernels.
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <math.h>
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <string.h>

// clang-cl has the vectors, attributes and assembly of GNU C, although it passes for MSVC.
#if defined(__GNUC__) || defined(__clang__)
#define CASTNN_GNU_C
#endif

#if defined(CASTNN_GNU_C) && defined(__OPTIMIZE__)
#define CASTNN_INLINE static inline __attribute__((always_inline, unused))
#else
#define CASTNN_INLINE [[maybe_unused]] static inline
#endif

// At -O0 Clang gives each value of a function its own stack slot. The parts of a large kernel
// then become functions, so that a run still fits a small stack.
#if defined(__clang__) && !defined(__OPTIMIZE__)
#define CASTNN_BEGIN_OUTLINED [&]() CASTNN_TARGET {
// clang-format off
#define CASTNN_END_OUTLINED }();
// clang-format on
#else
#define CASTNN_BEGIN_OUTLINED
#define CASTNN_END_OUTLINED
#endif

// A kernel's statements come in an order that fits the registers. These passes of GCC would
// move loads ahead of the multiply-adds that use them, until the accumulators spill.
#if defined(__GNUC__) && !defined(__clang__)
#define CASTNN_ORDER_FLAGS                                                                         \
  "no-tree-ter", "no-predictive-commoning", "no-schedule-insns", "fp-contract=off"
#define CASTNN_KEEP_ORDER __attribute__((optimize(CASTNN_ORDER_FLAGS)))
#else
#define CASTNN_KEEP_ORDER
#endif

#ifdef CASTNN_GNU_C
#define CASTNN_UNLIKELY(condition) __builtin_expect(condition, false)
#else
#define CASTNN_UNLIKELY(condition) (condition)
#endif

template <typename To, typename From>
static inline To castnn_bits(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

/// Both keep NaN.
template <typename A, typename B>
static inline A castnn_max(A a, B b) {
  return a > b || a != a ? a : b;
}
template <typename A, typename B>
static inline A castnn_min(A a, B b) {
  return a < b || a != a ? a : b;
}

static inline float castnn_from_bf16(int16_t bits) {
  return castnn_bits<float>(static_cast<uint32_t>(bits) << 16);
}

static inline int16_t castnn_to_bf16(float value) {
  uint32_t bits = castnn_bits<uint32_t>(value);
  bits = value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
  return static_cast<int16_t>(bits >> 16);
}

// Neither conversion forms a denormal float, which a kernel may flush to zero.
static inline float castnn_from_f16(int16_t bits) {
  uint32_t size = bits & 0x7fff;
  float magnitude =
      size < 0x400 ? static_cast<float>(size) * 0x1p-24f
                   : castnn_bits<float>((size << 13) + (size < 0x7c00 ? 112U << 23 : 224U << 23));
  return bits < 0 ? -magnitude : magnitude;
}

static inline int16_t castnn_to_f16(float value) {
  uint32_t size = castnn_bits<uint32_t>(value) & 0x7fffffff;
  uint32_t half = size > 0x7f800000 ? 0x7e00 : 0x7c00;
  if (size < 113U << 23) // Adding a half leaves a denormal's rounded digits in the low bits.
    half = castnn_bits<uint32_t>(castnn_bits<float>(size) + 0.5f) - (126U << 23);
  else if (size < 143U << 23)
    half = (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  return static_cast<int16_t>(half | (castnn_bits<uint32_t>(value) >> 16 & 0x8000));
}

/// The address is formed as an integer, since it may lie outside any object.
template <typename T>
CASTNN_INLINE void castnn_prefetch([[maybe_unused]] const T *base,
                                   [[maybe_unused]] ptrdiff_t index) {
#ifdef CASTNN_GNU_C
  uintptr_t address = reinterpret_cast<uintptr_t>(base) + static_cast<uintptr_t>(index) * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void *>(address), 0, 2);
#endif
}
