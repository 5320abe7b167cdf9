// How many tasks a CPU kernel is cut into. The number is fixed without knowing the threads.
#pragma once

#include "compiler/support/Arithmetic.h"
#include "compiler/support/Counts.h"

#include <algorithm>

namespace castnn {

/// Work that is large enough has a task for each of this many threads.
constexpr int64_t manyThreads = 16;

/// A power of two, so that the usual thread counts get equal shares, and small enough that each
/// task is worth more than handing it to another core.
inline int64_t taskCountFor(double cycles) {
  constexpr double leastCycles = 6000;
  constexpr double mostTasks = 32;
  return powerOfTwoAtMost(static_cast<int64_t>(std::clamp(cycles / leastCycles, 1.0, mostTasks)));
}

/// For work of `cycles` that comes in `items`, which cannot be cut.
inline int64_t taskCountFor(int64_t items, double cycles) {
  return std::min(items, taskCountFor(cycles));
}

/// The least number of tasks, of `count` or more, that shares out evenly.
inline int64_t evenTaskCount(int64_t count) {
  return count > manyThreads ? roundUp(count, manyThreads) : powerOfTwoAtLeast(count);
}

} // namespace castnn
