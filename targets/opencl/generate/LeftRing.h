// The stages in local memory through which a tile's left operand passes to the tensor cores.
#pragma once

#include "targets/opencl/generate/GemmOperands.h"
#include "targets/opencl/generate/TileGroup.h"
#include "targets/opencl/schedule/MmaSchedule.h"

namespace castnn::opencl {

class LeftRing {
public:
  LeftRing(KernelBuilder &k, const Gemm &gemm, const MmaTile &tile, GemmOperands &operands,
           TileGroup &group, Pointer stages);

  /// Starts the copies of all stages but the last.
  void fill();
  /// Waits for the whole group's copies of `step`. All have then left the step before, whose stage
  /// it starts to fill again.
  void enter(const Index &step);

  /// `vector` counts the vectors of packs along the depth.
  Pointer at(const Index &step, const Index &row, const Index &vector) const;

private:
  llvm::SmallVector<TileGroup::Copy> copies();
  void startCopies(const Index &step);

  KernelBuilder &k;
  const bool hasNearRows;
  const MmaTile &tile;
  GemmOperands &operands;
  TileGroup &group;
  const Pointer stages;
};

} // namespace castnn::opencl
