#include "compiler/select/IntegerSchedule.h"

namespace castnn {

/// A product of words passes through a register on its way into the sum.
static InstructionSet withRoomForProducts(InstructionSet isa) {
  isa.registers -= isa.integerDot == IntegerDot::Words ? 1 : 0;
  return isa;
}

ContractionSchedule scheduleIntegerRows(int64_t batch, int64_t rows, int64_t depth, int64_t columns,
                                        const InstructionSet &isa) {
  int64_t group = groupOf(isa.integerDot);
  ContractionShape shape{batch, 1, rows, ceilDiv(depth, group), columns};
  shape.weightBytes = group;
  // Enough columns to pay for staging the rows, and few enough rows to stay in cache.
  constexpr int64_t leastColumns = 32;
  constexpr int64_t leastRows = 48;
  int64_t mostRows = std::max(leastRows, isa.privateCacheBytes / 2 / floatBytes / shape.depth);
  return scheduleContraction(shape, withRoomForProducts(isa), leastColumns, mostRows);
}

int64_t windowRun(const ConvShape &shape) {
  const WindowDim &along = shape.dims.back();
  return shape.inputChannels * (along.dilation == 1 ? along.window : 1);
}

DirectSchedule scheduleIntegerWindows(const ConvShape &shape, const InstructionSet &isa) {
  int64_t group = groupOf(isa.integerDot);
  int64_t run = windowRun(shape);
  int64_t runs = shape.taps() * shape.inputChannels / run;
  return scheduleDirect(shape, withRoomForProducts(isa),
                        GroupedDepth{runs * ceilDiv(run, group), group, /*weightBytes=*/group});
}

bool isPointwise(const ConvShape &shape) { return shape.taps() == 1 && !shape.readsPadding(); }

/// The limits on sizes are those of floats.
static std::optional<std::string> whyNoSchedule(ConvShape shape) {
  shape.isFloat32 = true;
  return whyPlainOnly(shape);
}

std::optional<std::string> whyNotIntegerProduct(const ConvShape &shape, const InstructionSet &isa) {
  if (std::optional<std::string> reason = whyNoSchedule(shape))
    return reason;
  constexpr int64_t mostBoxElements = int64_t{32} << 20;
  if (!isPointwise(shape) &&
      product(scheduleIntegerWindows(shape, isa).box) * shape.inputChannels > mostBoxElements)
    return "a task would stage more than 2^25 elements of input";
  return std::nullopt;
}

std::optional<std::string> whyNotIntegerWindow(WindowKind kind, const ConvShape &shape,
                                               const InstructionSet &isa) {
  if (std::optional<std::string> reason = whyNoSchedule(shape))
    return reason;
  if (std::optional<std::string> reason = whyNotWindow(kind, shape, isa))
    return reason;
  if (shape.outputChannels >= isa.lanes)
    return "each group fills the vectors of a product";
  constexpr int64_t mostExactTerms = (1 << 24) / (255 * 255);
  if (shape.taps() * shape.inputChannels > mostExactTerms)
    return "a float cannot hold the sum of so many terms exactly";
  if (!shape.hasConstantFilter)
    return "the filter is not a constant";
  return std::nullopt;
}

} // namespace castnn
