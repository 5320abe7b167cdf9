#include "targets/opencl/schedule/WorkGroups.h"

#include "llvm/ADT/bit.h"

namespace castnn::opencl {

constexpr int64_t smallestGroup = 64;

static int64_t largestGroupFor(const GroupLimits &limits) {
  constexpr int64_t localBytesPerItem = 32;
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(std::min(limits.maxGroupSize, limits.localBytes / localBytesPerItem), 1,
                          Teams::largestGroup)));
}

/// Teams grow until the device is busy, and along contiguous rows until their loads coalesce.
Teams teamsFor(const RowShape &shape, const GroupLimits &limits) {
  constexpr int64_t coalescedItems = 16;
  const int64_t limit = largestGroupFor(limits);
  const bool rowsInterleave = !shape.isContiguous && shape.rows >= coalescedItems;
  const int64_t most = rowsInterleave ? limit / coalescedItems : limit;
  int64_t members = 1;
  while (2 * members <= most && leastSharedLength * members <= shape.length &&
         (members * shape.rows < limits.busyItems ||
          (shape.isContiguous && members < 2 * coalescedItems)))
    members *= 2;
  if (members == 1)
    return {};
  const int64_t groupSize =
      std::max(smallestGroup, members * (rowsInterleave ? coalescedItems : 1));
  return {members, std::min(groupSize, limit) / members};
}

bool holdsRow(int64_t members, int64_t length) {
  constexpr int64_t mostHeld = 64;
  return members > 1 && length <= mostHeld * members;
}

/// The smallest teams whose loads coalesce spend least on joining their sums.
Teams teamsToHold(const RowShape &shape, const GroupLimits &limits) {
  constexpr int64_t coalescedItems = 8, oneRound = 16, mostVectors = 8;
  const int64_t limit = largestGroupFor(limits), vectors = shape.length / vectorLanes;
  const int64_t least = shape.rows * coalescedItems < limits.busyItems ? oneRound : coalescedItems;
  int64_t members = 1;
  while (2 * members <= std::min(limit, vectors) &&
         (members < least || members * mostVectors < vectors))
    members *= 2;
  if (!holdsRow(members, shape.length))
    return teamsFor(shape, limits);
  return {members, std::clamp(smallestGroup, members, limit) / members};
}

int64_t windowRunFor(int64_t items, int64_t lineLength, const GroupLimits &limits) {
  constexpr int64_t usualRun = 4;
  int64_t run = 1;
  while (run < usualRun && run < lineLength && items >= 2 * run * limits.busyItems)
    run *= 2;
  return run;
}

} // namespace castnn::opencl
