// How many tasks a CPU kernel is cut into. The number is fixed without knowing the threads.
#pragma once

#include "compiler/support/Counts.h"
#include "compiler/support/SizeExpr.h"

#include <algorithm>

namespace castnn {

/// Work that is large enough has a task for each of this many threads.
constexpr int64_t manyThreads = 16;

constexpr double leastCyclesPerTask = 6000;
constexpr int64_t mostUsefulTasks = 32;

/// A power of two, so that the usual thread counts get equal shares, and small enough that each
/// task is worth more than handing it to another core.
inline int64_t taskCountFor(double cycles) {
  return powerOfTwoAtMost(
      static_cast<int64_t>(std::clamp(cycles / leastCyclesPerTask, 1.0, real(mostUsefulTasks))));
}

/// For work of `cycles` that comes in `items`, which cannot be cut.
inline int64_t taskCountFor(int64_t items, double cycles) {
  return std::min(items, taskCountFor(cycles));
}

/// `taskCountFor` in a run that has `work`, in any unit. All of its bound takes `cycles`.
inline SizeExpr liveTaskCount(const SizeExpr &work, double cycles) {
  double tasksPerUnit =
      std::max(cycles, 1.0) / leastCyclesPerTask / real(std::max<int64_t>(work.max(), 1));
  SizeExpr tasks = tasksPerUnit < 1
                       ? work / static_cast<int64_t>(std::min(1 / tasksPerUnit, 0x1p56))
                       : work * static_cast<int64_t>(std::min(tasksPerUnit, real(mostUsefulTasks)));
  return powerOfTwoAtMost(min(tasks, mostUsefulTasks));
}

/// How many of the `tasks` for the bounds share out a run's `items`.
inline SizeExpr liveTaskCount(int64_t tasks, const SizeExpr &items, const SizeExpr &work,
                              double cycles) {
  if (!work.varies())
    return std::clamp<int64_t>(items.max(), 1, tasks);
  return clamp(items, 1, min(liveTaskCount(work, cycles), tasks));
}

/// The least number of tasks, of `count` or more, that shares out evenly.
inline int64_t evenTaskCount(int64_t count) {
  return count > manyThreads ? roundUp(count, manyThreads) : powerOfTwoAtLeast(count);
}

} // namespace castnn
