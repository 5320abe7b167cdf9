// Memory, the environment, the process and the clock, on POSIX, Windows, WASI and bare metal.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_layout.h"

#include <stddef.h>

#ifndef CASTNN_BARE_METAL
#ifdef _WIN32
#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <fcntl.h>
#include <time.h>
#include <unistd.h>
#ifndef __wasi__
#include <sys/mman.h>
#endif
#endif
// In C++ <stdlib.h> wraps <cstdlib>, which bare-metal toolchains may lack.
#include <stdlib.h>
#endif

namespace CASTNN_NAMESPACE {

template <typename T>
constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

inline unsigned char *alignPointer(void *pointer, size_t alignment) {
  return static_cast<unsigned char *>(pointer) +
         ((0 - reinterpret_cast<uintptr_t>(pointer)) & (alignment - 1));
}

#ifdef CASTNN_BARE_METAL

inline unsigned char *allocate(size_t, void *&) { return nullptr; }
inline void release(void *, size_t) {}
inline unsigned char *allocateZeros(uint64_t, void *&) { return nullptr; }
inline void releaseZeros(void *) {}
inline const char *environmentVariable(const char *) { return nullptr; }
inline int64_t nanoseconds() { return 0; }

#else

#ifdef MADV_HUGEPAGE
// From this size on, rounding up to huge pages is worth the saved page faults and TLB misses.
constexpr size_t hugePage = size_t{2} << 20;
constexpr size_t hugeAllocation = hugePage / 2;
#endif

/// Returns memory that starts on a cache line, or null. `block` is what `release` takes.
inline unsigned char *allocate(size_t bytes, void *&block) {
  if (bytes > PTRDIFF_MAX)
    return nullptr;
#ifdef MADV_HUGEPAGE
  if (bytes >= hugeAllocation) {
    const size_t rounded = alignUp(bytes, hugePage);
    void *mapping = mmap(nullptr, rounded + hugePage, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
      return nullptr;
    block = mapping;
    unsigned char *start = alignPointer(mapping, hugePage);
    madvise(start, rounded, MADV_HUGEPAGE);
    return start;
  }
#endif
  block = malloc(bytes + cacheLine - 1);
  return block ? alignPointer(block, cacheLine) : nullptr;
}

inline void release(void *block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (block && bytes >= hugeAllocation) {
    munmap(block, alignUp(bytes, hugePage) + hugePage);
    return;
  }
#endif
  free(block);
}

/// The same, for memory that may stay untouched in most places. The C library takes a large block
/// from the system, whose pages cost nothing until then; huge ones would undo that.
inline unsigned char *allocateZeros(uint64_t bytes, void *&block) {
  block = bytes > PTRDIFF_MAX ? nullptr : calloc(static_cast<size_t>(bytes) + cacheLine - 1, 1);
  return block ? alignPointer(block, cacheLine) : nullptr;
}

inline void releaseZeros(void *block) { free(block); }

/// Null if the variable is unset or empty, and in a program that has rights which whoever started
/// it may lack, as a set-uid one does.
inline const char *environmentVariable(const char *name) {
#if defined(__GLIBC__)
  const char *value = secure_getenv(name);
#elif defined(_WIN32) || defined(__wasi__)
#ifdef _MSC_VER
#pragma warning(suppress : 4996)
#endif
  const char *value = getenv(name);
#else
  const char *value = getuid() == geteuid() && getgid() == getegid() ? getenv(name) : nullptr;
#endif
  return value && *value ? value : nullptr;
}

inline int64_t processId() {
#ifdef _WIN32
  return GetCurrentProcessId();
#elif defined(__wasi__)
  return 0;
#else
  return getpid();
#endif
}

inline int64_t nanoseconds() {
  constexpr int64_t perSecond = 1000000000;
#ifdef _WIN32
  LARGE_INTEGER ticks, rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return ticks.QuadPart / rate.QuadPart * perSecond +
         ticks.QuadPart % rate.QuadPart * perSecond / rate.QuadPart;
#else
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * perSecond) + now.tv_nsec;
#endif
}

#endif

} // namespace CASTNN_NAMESPACE
