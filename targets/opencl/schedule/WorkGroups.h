// How reductions, softmax, norms and sliding windows are spread over work-items. Free of MLIR.
#pragma once

#include "targets/opencl/schedule/DeviceProfile.h"

namespace castnn::opencl {

struct GroupLimits {
  static GroupLimits of(const DeviceProfile &profile) {
    return {profile.maxGroupSize, profile.localBytes, profile.busyItems()};
  }

  int64_t maxGroupSize, localBytes, busyItems;
};

struct RowShape {
  int64_t rows, length;
  /// Neighbouring elements of a row are neighbours in memory; otherwise neighbouring rows are.
  bool isContiguous;
};

/// A group has `teams` teams of `members` work-items. Both are powers of two.
struct Teams {
  static constexpr int64_t largestGroup = 256;

  int64_t members = 1, teams = 1;
};

/// A work-item takes at least two elements, so shorter rows are not shared.
constexpr int64_t leastSharedLength = 4;

Teams teamsFor(const RowShape &shape, const GroupLimits &limits);

/// Whether a team's registers hold a norm's row of whole vectors.
bool holdsRow(int64_t members, int64_t length);

/// The teams for such rows.
Teams teamsToHold(const RowShape &shape, const GroupLimits &limits);

/// The members are those of `#opencl.window`.
struct WindowSchedule {
  static constexpr int64_t longestRun = 7;

  int64_t run = 1;
  bool sharesLines = false, unrolls = false;
};

/// For `items` vectors of results, in lines of `lineLength`.
int64_t windowRunFor(int64_t items, int64_t lineLength, const GroupLimits &limits);

} // namespace castnn::opencl
