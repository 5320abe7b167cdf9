// Schedules a convolution as one matrix product whose rows are the output's positions.
#pragma once

#include "compiler/select/ContractionSchedule.h"
#include "compiler/select/ConvShape.h"

namespace castnn {

struct DirectSchedule {
  /// Its batch is the leading `outerDims` of the output's positions, times the groups; its rows
  /// are the last `rowDims` of them, and its lines are what lies between.
  ContractionSchedule product;
  size_t outerDims = 0;
  size_t rowDims = 0;
  /// Where the input is padded, each task first copies a box of it with the zeros filled in. These
  /// are the box's spatial sizes, and empty if the input is read in place.
  Shape box;
};

/// For elements narrower than floats, which each task stages in its box, padded or not.
struct GroupedDepth {
  int64_t steps;
  /// Elements in each step.
  int64_t group;
  int64_t weightBytes;
};

DirectSchedule scheduleDirect(const ConvShape &shape, const InstructionSet &isa,
                              const std::optional<GroupedDepth> &grouped = std::nullopt);

/// For a band, over two spatial dimensions: each task is one line, or one image without padding.
DirectSchedule scheduleDirectByLines(const ConvShape &shape, const InstructionSet &isa);
DirectSchedule scheduleDirectByImages(const ConvShape &shape, const InstructionSet &isa);

double directCycles(const ConvShape &shape, const InstructionSet &isa);

} // namespace castnn
