// A matmul of few rows by a matrix that the run gives, which would cost more to pack than to use.
#pragma once

#include "targets/cpu/schedule/GemmSchedule.h"

namespace castnn {

struct UnpackedGemmSchedule {
  GemmShape shape;
  /// Whether a vector's lanes run along the depth, as in dot products, and not along the columns.
  bool dots = false;
  RowTiling tiling;
  int64_t stripWidth = 0;
  /// An item of work is a block of columns, over one of `depthParts` parts of the depth, which it
  /// takes in passes of `blockDepth`.
  int64_t blockWidth = 0;
  int64_t blockDepth = 0;
  int64_t depthParts = 1;
  /// Whether a tile's rows go through all strips of the block before the next rows do.
  bool keepsRows = false;

  int64_t blocks() const { return ceilDiv(shape.columns, blockWidth); }
  int64_t passes() const { return ceilDiv(shape.depth, blockDepth); }
};

/// Which of the operands' dimensions are contiguous in memory.
struct ContiguousDims {
  bool lhsDepth = false;
  bool rhsDepth = false;
  bool rhsColumns = false;
};

/// Null where packing pays. The rows and the depth do not vary.
std::optional<UnpackedGemmSchedule>
scheduleUnpackedGemm(const GemmShape &shape, ContiguousDims contiguous, const InstructionSet &isa);

/// Cycles for one block of one GEMM, over all its depth.
double blockCycles(const UnpackedGemmSchedule &schedule, const InstructionSet &isa);

} // namespace castnn
