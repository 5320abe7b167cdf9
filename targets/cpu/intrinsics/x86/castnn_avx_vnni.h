// AVX-VNNI, which only some CPUs with AVX2 have. A kernel asks before it uses it.
// SPDX-License-Identifier: MIT-0
#pragma once

// CASTNN_EMULATE_AVX_VNNI lets a machine without the instructions test the kernels. The tools of
// other compilers than these cannot assemble them.
#if defined(CASTNN_EMULATE_AVX_VNNI) || !defined(CASTNN_GNU_C) ||                                  \
    (defined(__clang__) ? __clang_major__ < 14 : __GNUC__ < 11)

CASTNN_INLINE bool castnn_has(const castnn_call *, uint32_t) {
#ifdef CASTNN_EMULATE_AVX_VNNI
  return true;
#else
  return false;
#endif
}

CASTNN_VECTOR vi vi_vpdpwssd(vi a, vi b, vi sum) { return vi_add(sum, _mm256_madd_epi16(a, b)); }
CASTNN_VECTOR vi vi_vpdpbusd(vi a, vi b, vi sum) {
  vi evenB = _mm256_srai_epi16(_mm256_slli_epi16(b, 8), 8);
  sum = vi_vpdpwssd(_mm256_and_si256(a, vi_splat(0x00ff00ff)), evenB, sum);
  return vi_vpdpwssd(_mm256_srli_epi16(a, 8), _mm256_srai_epi16(b, 8), sum);
}

#else

CASTNN_INLINE bool castnn_has(const castnn_call *call, uint32_t extension) {
  return (call->extensions & extension) != 0;
}

// Unlike the intrinsics, these do not let the compiler use the instructions outside their branch.
// Without the prefix, an assembler takes them for AVX-512's.
#define CASTNN_VNNI(name)                                                                          \
  CASTNN_VECTOR vi vi_##name(vi a, vi b, vi sum) {                                                 \
    __asm__ volatile("%{vex%} " #name " {%2, %1, %0|%0, %1, %2}" : "+x"(sum) : "x"(a), "x"(b));    \
    return sum;                                                                                    \
  }

/// Each adds the products of a lane's group to `sum`: of two int16, or of four uint8 in `a` and
/// int8 in `b`.
CASTNN_VNNI(vpdpwssd)
CASTNN_VNNI(vpdpbusd)

#endif
