#include "targets/cpu/schedule/DepthFirstSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

namespace castnn {

DepthFirstShape DepthFirstShape::typical() const {
  DepthFirstShape shape = *this;
  shape.window = window.typical();
  for (std::optional<ConvShape> *layer : {&shape.head, &shape.tail, &shape.pool})
    if (*layer)
      *layer = (*layer)->typical();
  return shape;
}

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

/// Accounts for a convolution that runs as `fused`, and passes on or takes in `passed`'s result.
static void addLayer(DepthFirstSchedule &schedule, const ConvShape &shape,
                     const DirectSchedule &fused, const ConvShape &passed,
                     const InstructionSet &isa) {
  double cycles = multiplyCycles(fused.gemm, isa);
  schedule.cycles += cycles;
  schedule.savedCycles +=
      roundTripCycles(passed, isa) + multiplyCycles(scheduleDirect(shape, isa).gemm, isa) - cycles;
}

void DepthFirstSchedule::deriveBlocks(const DepthFirstShape &shape, const InstructionSet &isa) {
  const WindowDim &down = shape.window.dims.front();
  heldLines = order == FusionOrder::Lines ? down.span(1) : down.input;
  blockWidth =
      shape.head ? head.gemm.blockWidth() : roundUp(shape.window.resultChannels(), isa.lanes);
  blocks = shape.head ? head.gemm.blocks() : 1;
}

int64_t DepthFirstSchedule::items(const DepthFirstShape &shape) const {
  if (order == FusionOrder::Channels)
    return shape.window.batch * blocks;
  return shape.pool ? shape.pool->lines() : shape.window.lines();
}

/// Blocks of at least `channels`.
static void setBlocks(DepthFirstSchedule &schedule, int64_t channels) {
  schedule.head.gemm.stripsPerBlock = ceilDiv(channels, schedule.head.gemm.stripWidth);
}

static bool needsOneBlock(const DepthFirstShape &shape) {
  return shape.tailReadsHead || shape.head->taps() > 1;
}

bool canGoByChannels(const DepthFirstShape &shape) {
  return shape.head && !shape.tail && !shape.pool && shape.head->taps() == 1 &&
         !shape.head->readsPadding();
}

static std::optional<DepthFirstSchedule> scheduleLines(const DepthFirstShape &shape,
                                                       const InstructionSet &isa) {
  const WindowDim &down = shape.window.dims.front();
  DepthFirstSchedule schedule{.order = FusionOrder::Lines,
                              .cycles = windowCycles(shape.window, isa)};
  // Each line passes over all the weights, and over the lines that are held.
  int64_t heldFloats = 0;
  if (shape.head) {
    // Where a thread starts, it computes again the lines that it shares with its neighbour.
    constexpr int64_t linesPerSharedLine = 8;
    int64_t sharedLines = std::max<int64_t>(0, down.span(1) - down.stride);
    schedule.fits = shape.window.batch * down.input >= linesPerSharedLine * (sharedLines + 1);
    schedule.head = scheduleDirectByLines(*shape.head, isa);
    setBlocks(schedule,
              needsOneBlock(shape) ? shape.head->outputChannels : shape.window.inputChannels);
  }
  schedule.deriveBlocks(shape, isa);
  if (shape.head) {
    heldFloats += schedule.head.gemm.packedSize() + schedule.heldLines *
                                                        shape.window.dims.back().input *
                                                        schedule.blocks * schedule.blockWidth;
    heldFloats += product(schedule.head.slab) * shape.head->inputChannels;
    addLayer(schedule, *shape.head, schedule.head, *shape.head, isa);
  }
  if (shape.tail) {
    schedule.tail = scheduleDirectByLines(*shape.tail, isa);
    heldFloats += schedule.tail.gemm.packedSize() +
                  shape.window.dims.back().output * shape.window.resultChannels();
    addLayer(schedule, *shape.tail, schedule.tail, shape.window, isa);
  }
  if (shape.pool) {
    heldFloats += shape.pool->dims.front().stride * shape.window.dims.back().output *
                  shape.window.resultChannels();
    schedule.cycles += windowCycles(*shape.pool, isa);
    schedule.savedCycles += roundTripCycles(shape.window, isa);
  }
  schedule.fits &= heldFloats * floatBytes <= isa.privateCacheBytes / 2;
  return schedule;
}

static std::optional<DepthFirstSchedule> scheduleChannels(const DepthFirstShape &shape,
                                                          const InstructionSet &isa) {
  if (!canGoByChannels(shape))
    return std::nullopt;
  // Narrow tiles keep a block's map small, and leave more blocks to share among threads.
  InstructionSet narrow = isa;
  if (isa.lanes * isa.tileVectors > 2 * cacheLineFloats)
    narrow.tileVectors = 2 * cacheLineFloats / isa.lanes;
  DepthFirstSchedule schedule{.order = FusionOrder::Channels,
                              .head = scheduleDirectByImages(*shape.head, narrow),
                              .cycles = windowCycles(shape.window, isa)};
  setBlocks(schedule, shape.window.inputChannels);
  schedule.deriveBlocks(shape, isa);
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

bool hasValidBlocks(const DepthFirstSchedule &schedule, const DepthFirstShape &shape) {
  int64_t members = shape.window.inputChannels;
  return !shape.head ||
         (members == shape.window.outputChannels &&
          (schedule.blocks == 1 || (!needsOneBlock(shape) && schedule.blockWidth % members == 0)));
}

std::optional<DepthFirstSchedule> scheduleDepthFirst(const DepthFirstShape &shape,
                                                     const InstructionSet &isa) {
  std::optional<DepthFirstSchedule> best;
  // Where sizes vary, typical ones decide. A whole map must fit the cache at its bound too.
  for (auto *scheduleIn : {scheduleChannels, scheduleLines}) {
    std::optional<DepthFirstSchedule> typical = scheduleIn(shape.typical(), isa);
    if (!typical || !typical->fits || typical->savedCycles <= (best ? best->savedCycles : 0))
      continue;
    if (std::optional<DepthFirstSchedule> schedule = scheduleIn(shape, isa);
        schedule && hasValidBlocks(*schedule, shape)) {
      best = schedule;
      best->savedCycles = typical->savedCycles;
    }
  }
  if (!best)
    return std::nullopt;
  best->tasks = taskCountFor(best->items(shape), best->cycles);
  best->window = scheduleWindow(shape.window, isa);
  if (shape.pool)
    best->pool = scheduleWindow(*shape.pool, isa);
  return best;
}

} // namespace castnn
