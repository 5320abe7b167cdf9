// The AArch64 target. Every such CPU has NEON, so there is nothing for `create` to check.
#include "targets/cpu/CpuTarget.h"

namespace castnn {

CpuDescription describeNeon() {
  return {"arm-neon",
          {.lanes = 4,
           .registers = 32,
           .tileVectors = 4,
           .hasLaneFma = true,
           .integerDot = IntegerDot::SignedBytes,
           .sharedCacheBytes = 4 << 20,
           .sharedCacheBytesPerCycle = 8,
           .memoryBytesPerCycle = 4},
          "castnn_neon_vectors.h"};
}

} // namespace castnn
