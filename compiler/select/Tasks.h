// How many tasks a CPU kernel is cut into. The number is fixed without knowing the threads.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace castnn {

/// Work that is large enough has a task for each of this many threads.
constexpr int64_t manyThreads = 16;

/// A power of two, so that the usual thread counts get equal shares, and small enough that each
/// task is worth more than handing it to another core.
inline int64_t taskCountFor(double cycles) {
  constexpr double leastCycles = 6000;
  constexpr double mostTasks = 32;
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp(cycles / leastCycles, 1.0, mostTasks))));
}

/// The least number of tasks, of `count` or more, that shares out evenly.
inline int64_t evenTaskCount(int64_t count) {
  if (count > manyThreads)
    return (count + manyThreads - 1) / manyThreads * manyThreads;
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

} // namespace castnn
