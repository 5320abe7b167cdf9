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
          {"castnn_avx512_vectors.h", "castnn_avx512_integers.h", "castnn_x86.h",
           "castnn_portable_vectors.h", "castnn_portable_integers.h", "castnn_avx512_halves.h",
           "castnn_portable_halves.h", "castnn_half_lanes.h", "castnn_integer_lanes.h"},
          {"avx512f", "avx512dq", "avx512bw", "avx512vl", "avx2", "fma"}};
}

CpuDescription describeAvx2() {
  return {"x86-avx2",
          {.lanes = 8, .integerDot = IntegerDot::Words, .prefetchesStreams = false},
          {"castnn_avx2_vectors.h", "castnn_avx2_integers.h", "castnn_avx2_halves.h",
           "castnn_half_lanes.h", "castnn_integer_lanes.h", "castnn_x86.h"},
          {"avx2", "fma"},
          "f16c"};
}

} // namespace castnn
