// The floating-point modes of kernels: round to nearest, no traps, and mostly denormals flushed.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_config.h"

#include <stdint.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace CASTNN_NAMESPACE {

#ifdef CASTNN_X86_64
constexpr uintptr_t kernelFloatMode = 0x9FC0; // MXCSR: FTZ, DAZ and all exceptions masked.
constexpr uintptr_t ieeeFloatMode = 0x1F80;
#else
constexpr uintptr_t kernelFloatMode = 1 << 24; // FPCR and FPSCR: FZ.
constexpr uintptr_t ieeeFloatMode = 0;
#endif

/// Sets this thread's mode and returns the one before. Does nothing on other architectures.
inline uintptr_t swapFloatMode([[maybe_unused]] uintptr_t mode) {
#if defined(CASTNN_X86_64) && defined(_MSC_VER)
  const uintptr_t previous = _mm_getcsr();
  _mm_setcsr(static_cast<unsigned>(mode));
#elif defined(CASTNN_X86_64)
  const uintptr_t previous = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode));
#elif defined(CASTNN_AARCH64) && defined(_MSC_VER)
  constexpr int fpcr = 0x5A20;
  const auto previous = static_cast<uintptr_t>(_ReadStatusReg(fpcr));
  _WriteStatusReg(fpcr, static_cast<__int64>(mode));
#elif defined(CASTNN_AARCH64)
  uintptr_t previous;
  __asm__ volatile("mrs %0, fpcr\n\tmsr fpcr, %1" : "=&r"(previous) : "r"(mode) : "memory");
#elif defined(__arm__) && defined(__ARM_FP)
  uintptr_t previous;
  __asm__ volatile("vmrs %0, fpscr\n\tvmsr fpscr, %1" : "=&r"(previous) : "r"(mode) : "memory");
#else
  const uintptr_t previous = 0;
#endif
  return previous;
}

/// Keeps this thread in the kernels' mode for as long as it lives.
class KernelFloatMode {
public:
  KernelFloatMode() : callerMode(swapFloatMode(kernelFloatMode)) {}
  KernelFloatMode(const KernelFloatMode &) = delete;
  KernelFloatMode &operator=(const KernelFloatMode &) = delete;
  ~KernelFloatMode() { swapFloatMode(callerMode); }

  /// Calls the user's code in the user's mode. A thread that it starts inherits the mode for good.
  template <typename Callback>
  void callBack(const Callback &callback) {
    swapFloatMode(callerMode);
    callback();
    callerMode = swapFloatMode(kernelFloatMode);
  }

private:
  uintptr_t callerMode;
};

} // namespace CASTNN_NAMESPACE
