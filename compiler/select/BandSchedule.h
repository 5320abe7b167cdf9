// Schedules a sliding window in one kernel with the convolutions before and after it, so that what
// passes between them never leaves the core's cache.
#pragma once

#include "compiler/select/DirectSchedule.h"

namespace castnn {

/// All have two spatial dimensions.
struct BandShape {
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
};

struct BandSchedule {
  enum class Order : uint8_t {
    /// A task has some lines of the result. The head keeps a ring of the lines that the window
    /// spans, and a task that follows its neighbour goes on with that ring.
    Lines,
    /// A task has some blocks of channels, and computes the whole map of each in turn.
    Channels
  };

  Order order = Order::Lines;
  DirectSchedule head;
  DirectSchedule tail;
  /// The head and the window take turns on blocks of this many channels.
  int64_t blockWidth = 0;
  int64_t blocks = 1;
  /// The lines of the head's result that are held at one time.
  int64_t heldLines = 0;
  double cycles = 0;
  /// Against a kernel for each layer.
  double savedCycles = 0;
};

/// The better order, if either fits the cache and saves time.
std::optional<BandSchedule> scheduleBand(const BandShape &shape, const InstructionSet &isa);

} // namespace castnn
