// What the runtime may use on this platform, and how compilers write its attributes.
// SPDX-License-Identifier: MIT-0
#pragma once

// The runtime is made of headers. Each bundle compiles them into a namespace of its own, so that
// bundles of any releases link into one program. An empty name makes it private to one file.
#ifndef CASTNN_NAMESPACE
#define CASTNN_NAMESPACE castnn_runtime
#endif

// Bare metal means no threads, heap, files, environment or clock. Define it to ask for that
// anywhere.
#if !defined(CASTNN_BARE_METAL) && !defined(_WIN32) && !defined(__unix__) &&                       \
    !defined(__APPLE__) && !defined(__wasi__)
#define CASTNN_BARE_METAL
#endif

// Leaves out the thread pool, so that every run stays on the calling thread.
#if (defined(CASTNN_BARE_METAL) || defined(__wasm__)) && !defined(CASTNN_NO_THREADS)
#define CASTNN_NO_THREADS
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "castnn bundles need a little-endian machine"
#endif

// MSVC has no way to put a file into an object.
#if !defined(CASTNN_EXTERNAL_WEIGHTS) && defined(_MSC_VER) && !defined(__clang__)
#define CASTNN_EXTERNAL_WEIGHTS
#endif

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define CASTNN_X86_64
#elif defined(__aarch64__) || defined(_M_ARM64)
#define CASTNN_AARCH64
// A 32-bit ARM that may have NEON, which neither a Cortex-M nor a build with soft floats can use.
#elif defined(__arm__) &&                                                                          \
    (defined(__ARM_NEON) || (defined(__ARM_ARCH_ISA_ARM) && defined(__ARM_FP)))
#define CASTNN_ARM32
#endif

#ifdef _MSC_VER
#define CASTNN_NOINLINE __declspec(noinline)
#else
#define CASTNN_NOINLINE __attribute__((noinline))
#endif

/// Returns from the enclosing function unless the status is CASTNN_OK.
#define CASTNN_TRY(expression)                                                                     \
  do {                                                                                             \
    if (const castnn_status failure = (expression))                                                \
      return failure;                                                                              \
  } while (false)
