// Measures what this CPU can do at best, to hold kernels against.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>

namespace castnn::cli {

struct Roofline {
  /// Of fp32 multiply-adds in registers.
  double flopsPerSecond = 0;
  double bytesPerSecond = 0;

  double leastSeconds(double flops, double bytes) const {
    return std::max(flops / flopsPerSecond, bytes / bytesPerSecond);
  }
};

/// Uses the vectors of `target`, which this CPU must have, and reads `workingSetBytes` over and
/// over, so that the rate is that of the cache or memory that a model of this size lives in. Gives
/// nothing for a target that is not this CPU.
std::optional<Roofline> measureRoofline(llvm::StringRef target, int64_t threads,
                                        int64_t workingSetBytes);

} // namespace castnn::cli
