// The x86 targets.
#include "targets/cpu/CpuTarget.h"

namespace castnn {

CpuDescription describeAvx512() {
  return {"x86-avx512",
          {.lanes = 16,
           .registers = 32,
           .tileVectors = 4,
           .hasBfloat16Dot = true,
           .integerDot = IntegerDot::UnsignedBytes,
           .privateCacheBytes = 1 << 20,
           .memoryBytesPerCycle = 6},
          "castnn_avx512_vectors.h",
          {"avx512f", "avx512dq", "avx512bw", "avx512vl", "avx2", "fma"}};
}

CpuDescription describeAvx2() {
  return {"x86-avx2",
          {.lanes = 8, .integerDot = IntegerDot::Words, .prefetchesStreams = false},
          "castnn_avx2_vectors.h",
          {"avx2", "fma"},
          "f16c"};
}

} // namespace castnn
