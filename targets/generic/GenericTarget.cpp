// The target for any machine: no intrinsics, and tiles that suit the usual 128-bit vectors.
#include "targets/cpu/CpuTarget.h"

namespace castnn {

CpuDescription describeGeneric() {
  // Without FMA, each product needs a register before it is added.
  return {"generic", {.lanes = 4, .registers = 14, .fmasPerCycle = 1}, "castnn_portable_vectors.h"};
}

} // namespace castnn
