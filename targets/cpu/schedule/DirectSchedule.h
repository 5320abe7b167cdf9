// Schedules a convolution as an implicit GEMM, whose rows are the output's positions.
#pragma once

#include "compiler/shapes/ConvShape.h"
#include "targets/cpu/schedule/GemmSchedule.h"

namespace castnn {

struct DirectSchedule {
  /// Its batch is the leading `outerDims` of the output's positions, times the groups; its rows
  /// are the last `rowDims` of them, and its lines are what lies between.
  GemmSchedule gemm;
  size_t outerDims = 0;
  size_t rowDims = 0;
  /// Where the input is padded, each task first copies a slab of it with the zeros filled in. These
  /// are the slab's spatial sizes, and empty if the input is read in place.
  Shape slab;
};

/// For elements narrower than floats, which each task stages in its slab, padded or not.
struct GroupedDepth {
  int64_t steps;
  /// Elements in each step.
  int64_t group;
  int64_t weightBytes;
};

/// How many of the positions' dimensions may be lines and rows. A slab spans at most two.
size_t innerDimsOf(const ConvShape &shape, bool isStaged);
/// The positions that a run computes. Rows that cross lines in a task's slab take whole lines.
Box positionsOf(const ConvShape &shape, size_t rowDims, bool isStaged);
GemmShape implicitGemmShape(const ConvShape &shape, size_t outerDims, size_t rowDims,
                            const std::optional<GroupedDepth> &grouped = std::nullopt);
/// The input positions that one task's slab must hold.
Shape slabOf(const ConvShape &shape, const DirectSchedule &schedule);

DirectSchedule scheduleDirect(const ConvShape &shape, const InstructionSet &isa,
                              const std::optional<GroupedDepth> &grouped = std::nullopt);

/// For a fused group, over two spatial dimensions: each task is one line, or one image without
/// padding.
DirectSchedule scheduleDirectByLines(const ConvShape &shape, const InstructionSet &isa);
DirectSchedule scheduleDirectByImages(const ConvShape &shape, const InstructionSet &isa);

double directCycles(const ConvShape &shape, const InstructionSet &isa);

} // namespace castnn
