// Includes the x86 intrinsics, and lets functions that name CASTNN_FEATURES use them.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_lanes.h"

// GCC 12's own header reads deliberately undefined vectors.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <immintrin.h>
#endif

// Only kernels get these instructions, so the check of the CPU itself runs anywhere.
#ifdef CASTNN_GNU_C
#define CASTNN_INSTRUCTIONS __attribute__((target(CASTNN_FEATURES)))
#else
#define CASTNN_INSTRUCTIONS
#endif
#define CASTNN_TARGET CASTNN_INSTRUCTIONS CASTNN_KEEP_ORDER
#define CASTNN_VECTOR CASTNN_INLINE CASTNN_INSTRUCTIONS

// Given the choice of three forms of FMA, compilers let accumulators wander between registers and
// spill some. This names the form that overwrites the accumulator.
#ifdef CASTNN_GNU_C
#define CASTNN_ACCUMULATE(a, b, sum)                                                               \
  __asm__("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b))
#else
#define CASTNN_ACCUMULATE(a, b, sum) sum = vf_fma(a, b, sum)
#endif

// Compilers would also reorder integer additions, and hold many products in memory meanwhile.
#ifdef CASTNN_GNU_C
#define CASTNN_ADD_IN_ORDER(sum, a) __asm__("vpaddd {%1, %0, %0|%0, %0, %1}" : "+v"(sum) : "v"(a))
#define CASTNN_ADD_INT16_IN_ORDER(sum, a, intrinsic)                                               \
  if (__builtin_constant_p(sum[0]))                                                                \
    sum = intrinsic(sum, a);                                                                       \
  else                                                                                             \
    __asm__("vpaddw {%1, %0, %0|%0, %0, %1}" : "+v"(sum) : "v"(a))
#else
#define CASTNN_ADD_IN_ORDER(sum, a) sum = vi_add(sum, a)
#define CASTNN_ADD_INT16_IN_ORDER(sum, a, intrinsic) sum = intrinsic(sum, a)
#endif

// Given the intrinsic, GCC builds a vector even of a constant count; the operator gets an
// immediate.
#ifdef CASTNN_GNU_C
#define CASTNN_LANES_OF(type, a) ((type __attribute__((vector_size(sizeof(vi)))))(a))
#define CASTNN_SHIFT(type, a, op, b, intrinsic)                                                    \
  (vi)(CASTNN_LANES_OF(type, a) op CASTNN_LANES_OF(type, b))
#else
#define CASTNN_SHIFT(type, a, op, b, intrinsic) intrinsic(a, b)
#endif
