// Stops a build whose flags let the compiler depart from IEEE arithmetic, which kernels rely on.
// SPDX-License-Identifier: MIT-0
#pragma once

#if defined(_M_FP_FAST)
#error "castnn: fast math gives wrong results; replace /fp:fast with /fp:precise"

#elif defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) ||         \
    defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__)
#error "castnn: fast math gives wrong results; put -fno-fast-math last among the flags"

// Before release 12, GCC has only this macro for the parts of fast math. Soft floats clear it too.
#elif defined(__GCC_IEC_559) && __GNUC__ < 12 && (defined(__x86_64__) || defined(__aarch64__))
#if __GCC_IEC_559 == 0
#error "castnn: fast math gives wrong results; put -fno-fast-math last among the flags"
#endif

// Clang has no macro for them. It refuses the marked lines instead, and quotes them in its message.
#elif defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma clang diagnostic ignored "-Wunknown-pragmas"
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic error "-Wnan-infinity-disabled"
#pragma float_control(push)
#pragma float_control(except, on) // castnn: fast math is wrong here; put -fno-fast-math last
#pragma float_control(pop)
[[maybe_unused]] static inline bool castnn_needs_ieee(float x) {
  return __builtin_isnan(x) || // castnn: fast math is wrong here; put -fno-fast-math last
         __builtin_isinf(x);   // castnn: fast math is wrong here; put -fno-fast-math last
}
#pragma clang diagnostic pop
#endif

static_assert(sizeof 1.0 == sizeof(double), "castnn: take -fsingle-precision-constant out");

// Only a kernel's own FMAs may fuse. GCC is told so by an attribute of each kernel.
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(_MSC_VER)
#pragma fp_contract(off)
#endif
