// Schedules a sliding window in one kernel with the convolutions before and after it, so that what
// passes between them never leaves the core's cache.
#pragma once

#include "dialects/enums/ScheduleEnums.h"
#include "targets/cpu/schedule/DirectSchedule.h"
#include "targets/cpu/schedule/WindowSchedule.h"

namespace castnn {

/// All have two spatial dimensions.
struct DepthFirstShape {
  /// A convolution without groups that gives the window's input.
  std::optional<ConvShape> head;
  /// A pool, or a depthwise or grouped convolution.
  ConvShape window;
  /// A pointwise convolution of the window's result.
  std::optional<ConvShape> tail;
  /// In place of a tail: a pool of the window's result that takes each line once.
  std::optional<ConvShape> pool;
  /// Whether the tail also reads the head's result, as a residual.
  bool tailReadsHead = false;

  /// With the static sizes for which cost models choose.
  DepthFirstShape typical() const;
};

struct DepthFirstSchedule {
  FusionOrder order = FusionOrder::Lines;
  /// They share out the `items`.
  int64_t tasks = 1;
  DirectSchedule head;
  DirectSchedule tail;
  WindowSchedule window;
  WindowSchedule pool;

  /// The head and the window take turns on blocks of this many channels.
  int64_t blockWidth = 0;
  int64_t blocks = 1;
  /// The lines of the head's result that are held at one time.
  int64_t heldLines = 0;
  double cycles = 0;
  /// Against a kernel for each layer.
  double savedCycles = 0;
  /// What is held stays in cache, and there is enough work to share out.
  bool fits = true;

  /// Sets the blocks and the held lines, which follow from the order and the head's schedule.
  void deriveBlocks(const DepthFirstShape &shape, const InstructionSet &isa);
  /// The lines of the last layer, or the blocks of all images.
  int64_t items(const DepthFirstShape &shape) const;
};

bool canGoByChannels(const DepthFirstShape &shape);
/// Whether each block of the head's channels gives the same block of the window's, and there is one
/// block where the layers need that.
bool hasValidBlocks(const DepthFirstSchedule &schedule, const DepthFirstShape &shape);

/// The better order, if either fits the cache and saves time.
std::optional<DepthFirstSchedule> scheduleDepthFirst(const DepthFirstShape &shape,
                                                     const InstructionSet &isa);

} // namespace castnn
