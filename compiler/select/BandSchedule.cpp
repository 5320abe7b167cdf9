#include "compiler/select/BandSchedule.h"

#include "compiler/select/Counts.h"
#include "compiler/select/WindowSchedule.h"

namespace castnn {

static int64_t resultBytes(const ConvShape &shape) {
  return shape.batch * product(shape.outputSizes()) * shape.resultChannels() * floatBytes;
}

/// The cycles that go into writing a layer's result and reading it back in another kernel.
static double roundTripCycles(const ConvShape &shape, const InstructionSet &isa) {
  constexpr double privateCacheBytesPerCycle = 32;
  int64_t bytes = resultBytes(shape);
  return 2 * real(bytes) /
         (bytes > isa.privateCacheBytes / 2 ? isa.sharedCacheBytesPerCycle
                                            : privateCacheBytesPerCycle);
}

/// Accounts for a convolution that runs as `inBand`, and passes on or takes in `passed`'s result.
static void addLayer(BandSchedule &schedule, const ConvShape &shape, const DirectSchedule &inBand,
                     const ConvShape &passed, const InstructionSet &isa) {
  double cycles = multiplyCycles(inBand.product, isa);
  schedule.cycles += cycles;
  schedule.savedCycles += roundTripCycles(passed, isa) +
                          multiplyCycles(scheduleDirect(shape, isa).product, isa) - cycles;
}

/// Blocks of at least `channels`.
static void setBlocks(BandSchedule &schedule, int64_t channels) {
  ContractionSchedule &product = schedule.head.product;
  product.stripsPerBlock = ceilDiv(channels, product.stripWidth);
  schedule.blockWidth = product.blockWidth();
  schedule.blocks = product.blocks();
}

static std::optional<BandSchedule> scheduleLines(const BandShape &shape,
                                                 const InstructionSet &isa) {
  const WindowDim &down = shape.window.dims.front();
  BandSchedule schedule{.order = BandSchedule::Order::Lines,
                        .blockWidth = roundUp(shape.window.resultChannels(), isa.lanes),
                        .heldLines = down.span(1),
                        .cycles = windowCycles(shape.window, isa)};
  // Each line passes over all the weights, and over the lines that are held.
  int64_t heldFloats = 0;
  if (shape.head) {
    // Where a thread starts, it computes again the lines that it shares with its neighbour.
    constexpr int64_t linesPerSharedLine = 8;
    int64_t sharedLines = std::max<int64_t>(0, down.span(1) - down.stride);
    if (shape.window.batch * down.input < linesPerSharedLine * (sharedLines + 1))
      return std::nullopt;
    schedule.head = scheduleDirectByLines(*shape.head, isa);
    bool isOneBlock = shape.tailReadsHead || shape.head->taps() > 1;
    setBlocks(schedule, isOneBlock ? shape.head->outputChannels : shape.window.inputChannels);
    heldFloats += schedule.head.product.packedSize() + schedule.heldLines *
                                                           shape.window.dims.back().input *
                                                           schedule.blocks * schedule.blockWidth;
    heldFloats += product(schedule.head.box) * shape.head->inputChannels;
    addLayer(schedule, *shape.head, schedule.head, *shape.head, isa);
  }
  if (shape.tail) {
    schedule.tail = scheduleDirectByLines(*shape.tail, isa);
    heldFloats += schedule.tail.product.packedSize() +
                  shape.window.dims.back().output * shape.window.resultChannels();
    addLayer(schedule, *shape.tail, schedule.tail, shape.window, isa);
  }
  if (shape.pool) {
    heldFloats += shape.pool->dims.front().stride * shape.window.dims.back().output *
                  shape.window.resultChannels();
    schedule.cycles += windowCycles(*shape.pool, isa);
    schedule.savedCycles += roundTripCycles(shape.window, isa);
  }
  if (heldFloats * floatBytes > isa.privateCacheBytes / 2)
    return std::nullopt;
  return schedule;
}

static std::optional<BandSchedule> scheduleChannels(const BandShape &shape,
                                                    const InstructionSet &isa) {
  if (!shape.head || shape.tail || shape.pool || shape.head->taps() > 1 ||
      shape.head->readsPadding())
    return std::nullopt;
  // Narrow tiles keep a block's map small, and leave more blocks to share among threads.
  InstructionSet narrow = isa;
  if (isa.lanes * isa.tileVectors > 2 * cacheLineFloats)
    narrow.tileVectors = 2 * cacheLineFloats / isa.lanes;
  BandSchedule schedule{.order = BandSchedule::Order::Channels,
                        .head = scheduleDirectByImages(*shape.head, narrow),
                        .heldLines = shape.window.dims.front().input,
                        .cycles = windowCycles(shape.window, isa)};
  setBlocks(schedule, shape.window.inputChannels);
  // Each block passes over the whole input.
  constexpr int64_t leastItems = 4;
  int64_t heldFloats =
      product(shape.head->outputSizes()) * (shape.head->inputChannels + schedule.blockWidth);
  if (heldFloats * floatBytes > isa.privateCacheBytes / 2 ||
      shape.window.batch * schedule.blocks < leastItems)
    return std::nullopt;
  addLayer(schedule, *shape.head, schedule.head, *shape.head, isa);
  return schedule;
}

/// Whether each block of the head's channels gives the same block of the window's.
static bool hasWholeGroups(const BandSchedule &schedule, const BandShape &shape) {
  int64_t members = shape.window.inputChannels;
  return !shape.head || (members == shape.window.outputChannels &&
                         (schedule.blocks == 1 || schedule.blockWidth % members == 0));
}

std::optional<BandSchedule> scheduleBand(const BandShape &shape, const InstructionSet &isa) {
  std::optional<BandSchedule> best;
  for (std::optional<BandSchedule> schedule :
       {scheduleChannels(shape, isa), scheduleLines(shape, isa)})
    if (schedule && hasWholeGroups(*schedule, shape) &&
        schedule->savedCycles > (best ? best->savedCycles : 0))
      best = schedule;
  return best;
}

} // namespace castnn
