// Schedules a window that slides along a line and loads each input once. It serves pools, and the
// convolutions whose groups are too narrow to fill the tile of a GEMM's microkernel.
#pragma once

#include "compiler/shapes/ConvShape.h"
#include "dialects/enums/Algorithm.h"
#include "targets/cpu/isa/InstructionSet.h"

namespace castnn {

enum class WindowKind : uint8_t {
  /// Each lane is a channel by itself. Pools are of this kind.
  Depthwise,
  /// Each lane is an output channel, and takes the input channels of its group in turn.
  Grouped,
  /// One output channel at a time; the lanes are input channels, and are summed at the end.
  Dot
};

WindowKind windowKindOf(const ConvShape &shape);
WindowKind windowKindOf(Algorithm slidingWindow);

/// Each line of the output is cut into strips, whose accumulators stay in registers. Strips from
/// `firstInner` up to `endInner` are whole and read no padding, so they share their code; each of
/// the others has its own.
struct WindowSchedule {
  int64_t stripWidth = 0;
  int64_t strips = 0;
  int64_t firstInner = 0;
  int64_t endInner = 0;
  /// They share out the lines.
  int64_t tasks = 1;
};

/// With one task.
WindowSchedule windowInStrips(const ConvShape &shape, int64_t stripWidth);

std::optional<std::string> whyNotWindow(WindowKind kind, const ConvShape &shape,
                                        const InstructionSet &isa);
/// Defined for any numbers.
std::optional<std::string> whyNotPool(const ConvShape &shape, const InstructionSet &isa);
WindowSchedule scheduleWindow(const ConvShape &shape, const InstructionSet &isa);
double windowCycles(const ConvShape &shape, const InstructionSet &isa);

} // namespace castnn
