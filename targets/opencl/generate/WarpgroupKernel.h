// The GEMM kernel for Hopper's tensor cores, on which four warps multiply together.
#pragma once

#include "targets/opencl/generate/GemmOperands.h"
#include "targets/opencl/generate/TileGroup.h"
#include "targets/opencl/schedule/MmaSchedule.h"

namespace castnn::opencl {

/// Has the work-group compute its tile, and gives the work-item's part. `isWide` is `WarpTile`'s.
llvm::SmallVector<Accumulators> multiplyInWarpgroups(KernelBuilder &k, const Gemm &gemm,
                                                     const MmaLayer &layer, const MmaTile &tile,
                                                     GemmOperands &operands, TileGroup &group,
                                                     bool isWide);

} // namespace castnn::opencl
