// What a CPU kernel sees of the runtime: its arguments, scratch memory and a way to report a fault.
// SPDX-License-Identifier: MIT-0
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32) && !defined(__CYGWIN__)
#define CASTNN_HIDDEN __attribute__((visibility("hidden")))
#else
#define CASTNN_HIDDEN
#endif

/// A place in memory: an offset from one of the base addresses of a run.
struct castnn_location {
  size_t base;
  size_t offset;
};

struct castnn_call {
  const castnn_location *arguments;
  void *const *bases;
  void *scratch;
  int32_t *fault;
  bool follows;
  /// The optional instructions that this CPU has. A kernel that uses some can also do without.
  uint32_t extensions = 0;
};

enum : uint8_t {
  CASTNN_EXTENSION_DOT = 1, ///< int8 dot products: AVX-512's VNNI, or NEON's SDOT.
  CASTNN_EXTENSION_AVXVNNI = 2,
  CASTNN_EXTENSION_I8MM = 4,
  CASTNN_EXTENSION_BF16 = 8,     ///< NEON's BFMMLA.
  CASTNN_EXTENSION_FP16FML = 16, ///< NEON's FMLAL.
  CASTNN_EXTENSION_AVX512VNNI = CASTNN_EXTENSION_DOT,
};

/// A kernel does one task, and the tasks of a launch may run in any order on any thread:
///   extern "C" CASTNN_HIDDEN void symbol(const castnn_call *call, ptrdiff_t task);
extern "C" {
using castnn_kernel = void(const castnn_call *call, ptrdiff_t task);
}

enum : uint8_t {
  CASTNN_FAULT_INDEX = 1, ///< An index is out of range.
  CASTNN_FAULT_BOUND = 2, ///< A run-time size or trip count passed its compiled bound.
  CASTNN_FAULT_VALUE = 3, ///< Any other invalid value.
};

static inline void *castnn_argument(const castnn_call *call, int index) {
  const castnn_location &location = call->arguments[index];
  return static_cast<char *>(call->bases[location.base]) + location.offset;
}

/// Memory that belongs to this task while it runs, aligned to 64 bytes.
static inline void *castnn_scratch(const castnn_call *call) { return call->scratch; }

/// Whether that memory is as the previous task of this launch left it.
static inline bool castnn_follows(const castnn_call *call) { return call->follows; }

/// Makes the run stop after this launch. The kernel goes on, and must stay within its buffers.
static inline void castnn_fault(const castnn_call *call, int32_t code) {
#ifdef __GNUC__
  __atomic_store_n(call->fault, code, __ATOMIC_RELAXED);
#else
  *static_cast<volatile int32_t *>(call->fault) = code;
#endif
}
