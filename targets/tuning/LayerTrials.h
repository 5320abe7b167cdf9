// What `castnn tune` finds out about one layer, on any target. Free of MLIR.
#pragma once

#include <string>
#include <vector>

namespace castnn {

struct Trial {
  std::string variant;
  /// Zero where the cost model does not count in time.
  double estimatedMicroseconds = 0;
  double microseconds = 0;
  /// Why the variant did not run, or that its result was wrong. Empty if it is good.
  std::string failure;
};

struct LayerTrials {
  std::string key;
  /// The first is what an untuned compile takes.
  std::vector<Trial> trials;
  /// The share of its time that a variant must save to replace the first, so that noise does not.
  double margin = 0;

  /// Null if none is good.
  const Trial *fastest() const;
};

} // namespace castnn
