#include "compiler/select/WindowSchedule.h"

namespace castnn {

std::optional<std::string> whyNotWindow(const ConvShape &shape, const InstructionSet &isa) {
  if (shape.inputChannels != 1 || shape.outputChannels != 1)
    return "a group has more than one channel";
  constexpr int64_t mostUnrolledTaps = 200;
  WindowSchedule schedule = scheduleWindow(shape, isa);
  int64_t edgeStrips = schedule.strips - (schedule.endInner - schedule.firstInner);
  if (edgeStrips + 1 > mostUnrolledTaps / shape.dims.back().window)
    return "the window or its padding is too wide to unroll";
  return std::nullopt;
}

WindowSchedule scheduleWindow(const ConvShape &shape, const InstructionSet &isa) {
  const WindowDim &dim = shape.dims.back();
  WindowSchedule schedule;
  schedule.strips = ceilDiv(dim.output, std::min<int64_t>(isa.registers / 2, 10));
  schedule.stripWidth = ceilDiv(dim.output, schedule.strips);
  int64_t step = schedule.stripWidth * dim.stride;
  int64_t wholeStrips = dim.output / schedule.stripWidth;
  schedule.firstInner = std::clamp<int64_t>(ceilDiv(dim.pad, step), 0, wholeStrips);
  schedule.endInner =
      std::clamp(floorDiv(dim.input + dim.pad - dim.span(schedule.stripWidth), step) + 1,
                 schedule.firstInner, wholeStrips);
  return schedule;
}

double windowCycles(const ConvShape &shape, const InstructionSet &isa) {
  constexpr double cyclesPerOutput = 3;
  int64_t vectors = shape.batch * product(shape.outputSizes()) * ceilDiv(shape.groups, isa.lanes);
  return static_cast<double>(vectors) *
         (static_cast<double>(shape.taps()) / isa.fmasPerCycle + cyclesPerOutput);
}

} // namespace castnn
