// The choices within the targets' schedules that are not numbers.
#pragma once

#include "dialects/enums/EnumNames.h"

namespace castnn {

/// Where a CPU's Winograd kernel gets its transformed filter: from the bundle, or from each run.
enum class WinogradFilter : uint8_t {
  Stored,
  /// Whole, into the scratch of each thread.
  OncePerThread,
  /// Whole, by a kernel of its own.
  OncePerRun,
  /// A cache block at a time, just before its GEMMs.
  ByBlocks
};

inline EnumNames namesOf(WinogradFilter) {
  static constexpr llvm::StringLiteral names[] = {"stored", "once_per_thread", "once_per_run",
                                                  "by_blocks"};
  return names;
}

/// What a task of a CPU's fused group takes through all the layers.
enum class FusionOrder : uint8_t {
  /// Some lines of the result. The head keeps a ring buffer of the lines that the window spans, and
  /// a task that follows its neighbour goes on with that ring.
  Lines,
  /// Some blocks of channels, each over the whole map.
  Channels
};

inline EnumNames namesOf(FusionOrder) {
  static constexpr llvm::StringLiteral names[] = {"lines", "channels"};
  return names;
}

namespace opencl {

/// How a GEMM's operands get from global memory to the work-items that share them.
enum class Staging : uint8_t {
  /// Each work-item loads its own.
  None,
  /// Through one buffer in local memory, while the next step's loads are in flight.
  Single,
  /// Double buffering, which saves a barrier in each step.
  Double,
};

/// As in tuning records.
inline EnumNames namesOf(Staging) {
  static constexpr llvm::StringLiteral names[] = {"registers", "single", "double"};
  return names;
}

} // namespace opencl
} // namespace castnn
