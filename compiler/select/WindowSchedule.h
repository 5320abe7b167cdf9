// Schedules a window that slides over each channel by itself: depthwise convolution and pooling.
#pragma once

#include "compiler/select/ConvShape.h"
#include "compiler/select/InstructionSet.h"

namespace castnn {

/// Each line of the output is cut into strips, whose sums stay in registers. Strips from
/// `firstInner` up to `endInner` are whole and read no padding, so they share their code; each of
/// the others has its own.
struct WindowSchedule {
  int64_t stripWidth = 0;
  int64_t strips = 0;
  int64_t firstInner = 0;
  int64_t endInner = 0;
};

std::optional<std::string> whyNotWindow(const ConvShape &shape, const InstructionSet &isa);
WindowSchedule scheduleWindow(const ConvShape &shape, const InstructionSet &isa);
double windowCycles(const ConvShape &shape, const InstructionSet &isa);

} // namespace castnn
