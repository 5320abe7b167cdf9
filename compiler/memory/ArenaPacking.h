// Packs buffers with known lifetimes into one block of memory. Free of MLIR.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <cstdint>
#include <vector>

namespace castnn {

constexpr int64_t arenaAlignment = 64;

struct Lifetime {
  int64_t bytes;
  /// The first and the last step at which the buffer is in use, both included; never negative.
  int64_t first;
  int64_t last;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  /// The largest sum of aligned sizes at any step, below which no layout can be.
  int64_t peakLiveBytes = 0;
};

/// Buffers whose lifetimes meet do not overlap. Where it costs no size, a buffer takes the place of
/// one that has just died, whose memory is still in the cache.
ArenaLayout packArena(llvm::ArrayRef<Lifetime> buffers);

} // namespace castnn
