// Schedules a dilated convolution as one GEMM for each tap, over just the outputs at which that tap
// meets the input. With a large dilation, most of a window is padding.
#pragma once

#include "compiler/shapes/ConvShape.h"
#include "targets/cpu/schedule/GemmSchedule.h"

namespace castnn {

/// The outputs from `first` on whose `tap` falls within the input.
struct TapReach {
  TapReach(const WindowDim &dim, int64_t tap);

  int64_t first;
  int64_t count;
};

/// Defined for a shape that has a schedule.
std::optional<std::string> whyNotByTaps(const ConvShape &shape);

/// Of a tap that meets the input everywhere: its lines and rows are the output's.
GemmShape tapGemmShape(const ConvShape &shape);
/// The same blocks and tasks for a tap that reaches so many `rows` of each line.
GemmSchedule withRows(GemmSchedule gemm, int64_t rows);

GemmSchedule scheduleTaps(const ConvShape &shape, const InstructionSet &isa);
/// Infinite unless the layer is dilated and can go by taps.
double tapCycles(const ConvShape &shape, const InstructionSet &isa);

} // namespace castnn
