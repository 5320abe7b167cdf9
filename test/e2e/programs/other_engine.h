// Plays an engine whose relaxed dot product takes its second operand as SECOND_TYPE, and that
// saturates if SATURATES, on one that has no relaxed SIMD.
#pragma once

#include <stdint.h>
#include <wasm_simd128.h>

#ifdef __wasm_simd128__

__attribute__((noinline)) static v128_t emulatedDot(v128_t a, v128_t b, v128_t sums) {
  for (int pair = 0; pair < 8; ++pair) {
    int32_t sum = 0;
    for (int at = 2 * pair; at < 2 * pair + 2; ++at)
      sum += ((__i8x16)a)[at] * (SECOND_TYPE)((__i8x16)b)[at];
    if (SATURATES)
      sum = sum < INT16_MIN ? INT16_MIN : sum > INT16_MAX ? INT16_MAX : sum;
    sums[pair / 2] += sum;
  }
  return sums;
}

#define __wasm_relaxed_simd__ 1
#define wasm_i32x4_relaxed_dot_i8x16_i7x16_add emulatedDot
#define wasm_i32x4_relaxed_trunc_f32x4 wasm_i32x4_trunc_sat_f32x4
#define wasm_f32x4_relaxed_madd(a, b, c) wasm_f32x4_add(wasm_f32x4_mul(a, b), c)

#endif
