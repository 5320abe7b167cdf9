// Asks the CPU and the operating system which optional instructions may be used.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_kernel.h"
#include "castnn_system.h"

#include <string.h>

#if defined(CASTNN_X86_64) && defined(_MSC_VER)
#include <intrin.h>
#elif defined(CASTNN_X86_64)
#include <cpuid.h>
#elif (defined(CASTNN_AARCH64) || defined(CASTNN_ARM32)) && defined(__linux__)
#include <sys/auxv.h>
#endif
#if defined(CASTNN_X86_64) && defined(__linux__) && !defined(CASTNN_BARE_METAL)
#include <sys/syscall.h>
#endif
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

namespace CASTNN_NAMESPACE {

#ifdef __APPLE__
inline bool appleFlag(const char *name) {
  int value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
}
#endif

#ifdef CASTNN_X86_64

/// Features are named as in GCC's `target` attribute. An unknown one is absent.
class CpuFeatures {
public:
  // Each `cpuid` leaves a virtual machine for some microseconds, so all are read once.
  CpuFeatures() {
    const uint32_t lastLeaf = cpuid(0, 0).eax;
    featureBits[Leaf1Ecx] = cpuid(1, 0).ecx;
    if (lastLeaf >= 7) {
      const Registers leaf7 = cpuid(7, 0);
      featureBits[Leaf7Ebx] = leaf7.ebx;
      featureBits[Leaf7Ecx] = leaf7.ecx;
      featureBits[Leaf7Edx] = leaf7.edx;
      featureBits[Leaf7Sub1Eax] = leaf7.eax >= 1 ? cpuid(7, 1).eax : 0;
    }
    constexpr uint32_t osxsave = 1 << 27;
    if (featureBits[Leaf1Ecx] & osxsave)
      savedState = xgetbv();
#ifdef __APPLE__
    if (appleFlag("hw.optional.avx512f")) // macOS turns the state on at its first use.
      savedState |= Zmm;
#endif
  }

  bool has(const char *name) const {
    static constexpr struct {
      char name[11];
      Source source;
      uint8_t bit;
      State state;
    } known[] = {
        {"ssse3", Leaf1Ecx, 9, Any},       {"sse4.1", Leaf1Ecx, 19, Any},
        {"sse4.2", Leaf1Ecx, 20, Any},     {"popcnt", Leaf1Ecx, 23, Any},
        {"fma", Leaf1Ecx, 12, Ymm},        {"avx", Leaf1Ecx, 28, Ymm},
        {"f16c", Leaf1Ecx, 29, Ymm},       {"bmi", Leaf7Ebx, 3, Any},
        {"avx2", Leaf7Ebx, 5, Ymm},        {"bmi2", Leaf7Ebx, 8, Any},
        {"avx512f", Leaf7Ebx, 16, Zmm},    {"avx512dq", Leaf7Ebx, 17, Zmm},
        {"avx512cd", Leaf7Ebx, 28, Zmm},   {"avx512bw", Leaf7Ebx, 30, Zmm},
        {"avx512vl", Leaf7Ebx, 31, Zmm},   {"avx512vbmi", Leaf7Ecx, 1, Zmm},
        {"avx512vnni", Leaf7Ecx, 11, Zmm}, {"avx512fp16", Leaf7Edx, 23, Zmm},
        {"avxvnni", Leaf7Sub1Eax, 4, Ymm}, {"avx512bf16", Leaf7Sub1Eax, 5, Zmm},
        {"amx-bf16", Leaf7Edx, 22, Tiles}, {"amx-tile", Leaf7Edx, 24, Tiles},
        {"amx-int8", Leaf7Edx, 25, Tiles},
    };
    for (const auto &feature : known)
      if (strcmp(feature.name, name) == 0)
        return (featureBits[feature.source] >> feature.bit & 1) != 0 &&
               (savedState & feature.state) == feature.state;
    return false;
  }

private:
  enum Source : uint8_t { Leaf1Ecx, Leaf7Ebx, Leaf7Ecx, Leaf7Edx, Leaf7Sub1Eax, SourceCount };
  /// The registers that the operating system must save, as bits of XCR0.
  enum State : uint32_t { Any = 0, Ymm = 0x06, Zmm = 0xE6, Tiles = 0x60000 };
  struct Registers {
    uint32_t eax, ebx, ecx, edx;
  };

  static Registers cpuid(int leaf, int subleaf) {
    Registers result = {};
#ifdef _MSC_VER
    int values[4];
    __cpuidex(values, leaf, subleaf);
    memcpy(&result, values, sizeof result);
#else
    __cpuid_count(leaf, subleaf, result.eax, result.ebx, result.ecx, result.edx);
#endif
    return result;
  }

  static uint32_t xgetbv() {
#if defined(_MSC_VER) && !defined(__clang__)
    return static_cast<uint32_t>(_xgetbv(0));
#else
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
#endif
  }

  uint32_t featureBits[SourceCount] = {};
  uint32_t savedState = 0;
};

#elif defined(CASTNN_AARCH64)

/// Features are named as in GCC's `target` attribute. An unknown one is absent.
class CpuFeatures {
public:
  bool has(const char *name) const {
    static constexpr Feature known[] = {
        {"dotprod", 20, "hw.optional.arm.FEAT_DotProd", 43},
        {"fp16", 10, "hw.optional.arm.FEAT_FP16", 67},
        {"fp16fml", 23, "hw.optional.arm.FEAT_FHM", 0},
        {"i8mm", 32 + 13, "hw.optional.arm.FEAT_I8MM", 66},
        {"bf16", 32 + 14, "hw.optional.arm.FEAT_BF16", 68},
    };
    name += *name == '+' ? 1 : 0;
    for (const Feature &feature : known)
      if (strcmp(feature.name, name) == 0)
        return isPresent(feature);
    return strcmp(name, "simd") == 0;
  }

private:
  struct Feature {
    const char *name;
    /// In AT_HWCAP, and from 32 on in AT_HWCAP2.
    unsigned linuxBit;
    const char *appleName;
    /// 0 if Windows does not tell.
    unsigned windowsNumber;
  };

  static bool isPresent([[maybe_unused]] const Feature &feature) {
#if defined(CASTNN_BARE_METAL)
    return true; // Nothing can be asked, and whoever builds for a board knows it.
#elif defined(__linux__)
    return getauxval(feature.linuxBit < 32 ? AT_HWCAP : AT_HWCAP2) >> feature.linuxBit % 32 & 1;
#elif defined(__APPLE__)
    return appleFlag(feature.appleName);
#elif defined(_WIN32)
    return feature.windowsNumber != 0 && IsProcessorFeaturePresent(feature.windowsNumber) != 0;
#else
    return false;
#endif
  }
};

#elif defined(CASTNN_ARM32)

struct CpuFeatures {
  bool has(const char *name) const {
#if defined(__linux__) && !defined(CASTNN_BARE_METAL)
    constexpr unsigned neonBit = 12;
    return strcmp(name, "neon") == 0 && (getauxval(AT_HWCAP) >> neonBit & 1) != 0;
#else
    return strcmp(name, "neon") == 0; // Whoever builds for a board knows it.
#endif
  }
};

#else

struct CpuFeatures {
  bool has(const char *) const { return false; }
};

#endif

/// Linux lets a process use AMX's tiles once it has asked, and then on all its threads. It refuses
/// if one of those has a stack for signals that is too small to save them on.
inline bool requestTiles() {
#if defined(CASTNN_X86_64) && defined(__linux__) && !defined(CASTNN_BARE_METAL)
  constexpr long requestPermission = 0x1023, tileData = 18;
  return syscall(SYS_arch_prctl, requestPermission, tileData) == 0;
#else
  return true;
#endif
}

/// For `castnn_call::extensions`. CASTNN_NO_EXTENSIONS keeps kernels to the target's baseline.
inline uint32_t optionalExtensions([[maybe_unused]] const CpuFeatures &cpu) {
  uint32_t extensions = 0;
#if defined(CASTNN_NO_EXTENSIONS)
#elif defined(CASTNN_BARE_METAL) && defined(CASTNN_AARCH64)
  // Only the compiler's flags say what the board has.
#ifdef __ARM_FEATURE_DOTPROD
  extensions |= CASTNN_EXTENSION_DOT;
#endif
#ifdef __ARM_FEATURE_MATMUL_INT8
  extensions |= CASTNN_EXTENSION_I8MM;
#endif
#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
  extensions |= CASTNN_EXTENSION_BF16;
#endif
#ifdef __ARM_FEATURE_FP16_FML
  extensions |= CASTNN_EXTENSION_FP16FML;
#endif
#else
  extensions |= cpu.has("avx512vnni") || cpu.has("dotprod") ? CASTNN_EXTENSION_DOT : 0;
  extensions |= cpu.has("avxvnni") ? CASTNN_EXTENSION_AVXVNNI : 0;
  extensions |= cpu.has("i8mm") ? CASTNN_EXTENSION_I8MM : 0;
  extensions |= cpu.has("bf16") ? CASTNN_EXTENSION_BF16 : 0;
  extensions |= cpu.has("fp16fml") ? CASTNN_EXTENSION_FP16FML : 0;
#endif
  return extensions;
}

} // namespace CASTNN_NAMESPACE
