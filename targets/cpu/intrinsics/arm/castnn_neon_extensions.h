// The multiply-adds that only some AArch64 CPUs have. A kernel asks before it uses one.
// SPDX-License-Identifier: MIT-0
#pragma once

// Assembly, unlike the intrinsics, does not let the compiler use a later architecture elsewhere.
#if (defined(__clang__) && __clang_major__ >= 14) || (defined(__GNUC__) && __GNUC__ >= 11)

CASTNN_INLINE bool castnn_has(const castnn_call *call, uint32_t extension) {
  return (call->extensions & extension) != 0;
}

#if defined(__clang__) || defined(__ARM_FEATURE_DOTPROD)
#define CASTNN_OPTIONAL(feature, ...)                                                              \
  __asm__ volatile(".arch_extension " feature "\n\t" __VA_ARGS__)
#else
#define CASTNN_OPTIONAL(feature, ...)                                                              \
  __asm__ volatile(".arch armv8.4-a+crypto+sve+" feature "\n\t" __VA_ARGS__)
#endif

#else

// The tools of other compilers cannot assemble them, so their branches are never taken.
CASTNN_INLINE bool castnn_has(const castnn_call *, uint32_t) { return false; }
#define CASTNN_OPTIONAL(...) (void)a, (void)b

#endif

/// Each half of `a` is a row, and each of `b` a column. `sums` has their dot products, row by row.
CASTNN_INLINE vi vi_smmla(vi a, vi b, vi sums) {
  CASTNN_OPTIONAL("i8mm", "smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
  return sums;
}
CASTNN_INLINE vf vf_bfmmla(vi a, vi b, vf sums) {
  CASTNN_OPTIONAL("bf16", "bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(a), "w"(b));
  return sums;
}

/// Rounds `a` to the bf16 of the low half, and `b` to those of the high one.
CASTNN_INLINE vi vi_bfcvtn(vf a, vf b) {
  vi halves = {};
  CASTNN_OPTIONAL("bf16", "bfcvtn %0.4h, %1.4s\n\tbfcvtn2 %0.8h, %2.4s" : "=&w"(halves) : "w"(a),
                  "w"(b));
  return halves;
}

/// Adds the exact products of the fp16 in `b` and in lane `Lane` of `a`.
template <int Lane>
CASTNN_INLINE vf vf_fmlal(vh a, vh b, vf sum) {
#ifdef __clang__ // It gives one of the first sixteen registers only to a whole vector.
  [[maybe_unused]] int16x8_t lanes = __builtin_shufflevector(a, a, 0, 1, 2, 3, -1, -1, -1, -1);
#else
  [[maybe_unused]] vh lanes = a;
#endif
  CASTNN_OPTIONAL("fp16fml", "fmlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(b), "x"(lanes),
                  "n"(Lane));
  return sum;
}
