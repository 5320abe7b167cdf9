#include "targets/cpu/schedule/WindowSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

namespace castnn {

WindowKind windowKindOf(const ConvShape &shape) {
  if (shape.inputChannels == 1 && shape.outputChannels == 1)
    return WindowKind::Depthwise;
  return shape.groups > 1 ? WindowKind::Grouped : WindowKind::Dot;
}

WindowKind windowKindOf(Algorithm slidingWindow) {
  if (slidingWindow == Algorithm::Dot)
    return WindowKind::Dot;
  return slidingWindow == Algorithm::Grouped ? WindowKind::Grouped : WindowKind::Depthwise;
}

static int64_t chooseStripWidth(const ConvShape &shape, const InstructionSet &isa) {
  constexpr int64_t widestStrip = 10;
  int64_t outputs = shape.dims.back().output;
  return ceilDiv(outputs, ceilDiv(outputs, std::min(isa.registers / 2, widestStrip)));
}

static std::optional<std::string> whyNotChannels(WindowKind kind, const ConvShape &shape,
                                                 const InstructionSet &isa) {
  bool isOwnKind = windowKindOf(shape) == kind;
  int64_t outputs = shape.outputChannels;
  switch (kind) {
  case WindowKind::Depthwise:
    if (!isOwnKind)
      return "a group has more than one channel";
    break;
  case WindowKind::Grouped:
    if (!isOwnKind)
      return "it has no groups of several channels";
    if (outputs % isa.lanes != 0 && (isa.lanes % outputs != 0 || shape.inputChannels > 2 * outputs))
      return "its groups do not fit the vectors";
    break;
  case WindowKind::Dot:
    if (!isOwnKind || outputs >= isa.lanes)
      return "it has groups, or enough output channels to fill a vector";
    // With fewer, the input may be stored in planes.
    if (constexpr int64_t fewChannels = 4; shape.inputChannels <= fewChannels)
      return "it has too few input channels";
    break;
  }
  return std::nullopt;
}

std::optional<std::string> whyNotWindow(WindowKind kind, const ConvShape &shape,
                                        const InstructionSet &isa) {
  if (std::optional<std::string> reason = whyNotChannels(kind, shape, isa))
    return reason;
  constexpr int64_t mostUnrolledTaps = 200;
  WindowSchedule schedule = windowInStrips(shape, chooseStripWidth(shape, isa));
  int64_t edgeStrips = schedule.strips - (schedule.endInner - schedule.firstInner);
  if (edgeStrips + 1 > mostUnrolledTaps / shape.dims.back().window)
    return "the window or its padding is too wide to unroll";
  return std::nullopt;
}

std::optional<std::string> whyNotPool(const ConvShape &shape, const InstructionSet &isa) {
  if (std::optional<std::string> reason = whyNoSchedule(shape))
    return reason;
  return whyNotWindow(WindowKind::Depthwise, shape, isa);
}

WindowSchedule scheduleWindow(const ConvShape &shape, const InstructionSet &isa) {
  WindowSchedule schedule = windowInStrips(shape, chooseStripWidth(shape, isa));
  schedule.tasks = taskCountFor(shape.lines(), windowCycles(shape, isa));
  return schedule;
}

WindowSchedule windowInStrips(const ConvShape &shape, int64_t stripWidth) {
  const WindowDim &dim = shape.dims.back();
  WindowSchedule schedule{stripWidth, ceilDiv(dim.output, stripWidth)};
  int64_t step = schedule.stripWidth * dim.stride;
  int64_t wholeStrips = dim.output / schedule.stripWidth;
  schedule.firstInner = std::clamp<int64_t>(ceilDiv(dim.pad, step), 0, wholeStrips);
  schedule.endInner =
      std::clamp(floorDiv(dim.input + dim.pad - dim.span(schedule.stripWidth), step) + 1,
                 schedule.firstInner, wholeStrips);
  return schedule;
}

double windowCycles(const ConvShape &shape, const InstructionSet &isa) {
  const WindowDim &along = shape.dims.back();
  WindowKind kind = windowKindOf(shape);
  bool isDot = kind == WindowKind::Dot;
  int64_t width = chooseStripWidth(shape, isa);

  // A pass takes a strip through the taps along the line, for one input channel or vector of them.
  double inputs = real(std::min(along.span(width), width * along.window));
  double fmas = real(width * along.window);
  bool shuffles = kind == WindowKind::Grouped && shape.outputChannels < isa.lanes;
  double pass = std::max({(fmas + (shuffles ? 2 * inputs : 0)) / isa.fmasPerCycle(),
                          (inputs + real(along.window)) / isa.loadsPerCycle,
                          real(along.window) * isa.fmaLatency});
  int64_t passes = shape.taps() / along.window *
                   (isDot ? ceilDiv(shape.inputChannels, isa.lanes) : shape.inputChannels);
  double finishing = isDot ? 8 : 3;
  int64_t perPosition = isDot ? shape.outputChannels : ceilDiv(shape.resultChannels(), isa.lanes);
  return real(shape.batch * product(shape.outputSizes()) * perPosition) *
         (real(passes) * pass / real(width) + finishing);
}

} // namespace castnn
