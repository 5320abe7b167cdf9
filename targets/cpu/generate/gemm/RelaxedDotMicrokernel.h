// The int8 microkernel on WebAssembly's relaxed dot product, which takes two steps of the usual
// int16 one at a time, from the same staged rows and packed weights.
#pragma once

#include "targets/cpu/generate/gemm/BroadcastMicrokernel.h"

namespace castnn::cpu {

/// `base` runs where the engine's instruction is not exact, and for tiles of an odd depth.
std::unique_ptr<Microkernel> relaxedDotMicrokernel(const BroadcastMicrokernel &base,
                                                   const GemmInstruction &extension);

} // namespace castnn::cpu
