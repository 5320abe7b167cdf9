// Shares the tasks of a launch among any threads that turn up, without locks.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_steps.h"
#include "castnn_threads.h"

namespace CASTNN_NAMESPACE {

constexpr int32_t maxThreads = 1024;

/// A launch is cut into chunks of tasks, and each thread gets a contiguous range of them, so that
/// it meets the same part of a tensor in one kernel after another. A thread works from the front of
/// its own range, and then from the back of the others'; in a `backward` launch, the other way
/// round.
///
/// Threads read the launch only while they hold an unfinished chunk, and it is replaced only when
/// there is none. So a thread may arrive late, or not at all, and nobody waits for it.
class TaskQueue {
public:
  struct alignas(cacheLine) Lane {
    /// The first chunk in the high half, and the end in the low half. The top bit marks a backward
    /// launch, which a thread must know before it holds a chunk.
    Atomic range;
    void *scratch;
  };

  TaskQueue(Lane *lanes, uint32_t laneCount) : lanes(lanes), laneCount(laneCount) {}

  /// Returns the number of lanes that got work.
  uint32_t publish(castnn_kernel *newKernel, const castnn_call &newCall, int64_t tasks,
                   bool backward) {
    kernel = newKernel;
    call = newCall;
    taskCount = tasks;
    chunkCount = static_cast<uint32_t>(smaller(tasks, int64_t{laneCount} * chunksPerLane));
    unfinished.publish(chunkCount);
    const uint32_t used = smaller(laneCount, chunkCount);
    for (uint32_t i = 0; i < used; ++i)
      lanes[i].range.publish((backward ? backwardBit : 0) | (chunkCount * i / used) << halfBits |
                             (chunkCount * (i + 1) / used));
    return used;
  }

  /// Runs chunks until none is left to take. Returns whether this thread finished the launch.
  CASTNN_NOINLINE bool work(uint32_t self) {
    // Its own chunks stay unfinished until the last, so they all belong to one launch.
    uint32_t done = 0;
    while (runChunk(self, self, /*follows=*/done > 0))
      ++done;
    if (done && unfinished.add(0 - done) == 0)
      return true;
    for (uint32_t step = 1; step < laneCount; ++step)
      while (runChunk(self, (self + step) % laneCount, /*follows=*/false))
        if (unfinished.add(0 - 1U) == 0)
          return true;
    return false;
  }

  const Atomic &unfinishedChunks() const { return unfinished; }

private:
  static constexpr uint32_t halfBits = 16, backwardBit = uint32_t{1} << 31, mostChunks = 0x7FFF;
  static constexpr uint32_t chunksPerLane = mostChunks / maxThreads;

  bool runChunk(uint32_t self, uint32_t owner, bool follows) {
    Atomic &range = lanes[owner].range;
    uint32_t seen;
    uint32_t chunk;
    bool backward;
    bool fromFront;
    do {
      seen = range.load();
      const uint32_t first = (seen & ~backwardBit) >> halfBits;
      const uint32_t end = seen & mostChunks;
      if (first == end)
        return false;
      backward = (seen & backwardBit) != 0;
      fromFront = (self == owner) != backward;
      chunk = fromFront ? first : end - 1;
    } while (!range.replace(seen, fromFront ? seen + (1 << halfBits) : seen - 1));

    castnn_call mine = call;
    mine.scratch = lanes[self].scratch;
    mine.follows = follows;
    runTasks(kernel, mine, taskCount * chunk / chunkCount, taskCount * (chunk + 1) / chunkCount,
             backward);
    return true;
  }

  Lane *lanes;
  uint32_t laneCount;
  uint32_t chunkCount = 0;
  int64_t taskCount = 0;
  castnn_kernel *kernel = nullptr;
  castnn_call call = {};
  alignas(cacheLine) Atomic unfinished;
};

} // namespace CASTNN_NAMESPACE
