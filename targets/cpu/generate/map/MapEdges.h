// Index-set splitting: cuts a loop of a map where a padded, clamped or wrapped read meets an edge,
// so that each piece reads plain runs of memory.
#pragma once

#include "targets/cpu/generate/map/MapNest.h"

namespace castnn::cpu {

struct MapPieces {
  /// The loop that is cut. The pieces share all loops before it.
  int64_t loop;
  std::vector<MapNest> pieces;
};

/// Nothing if no edge lies across vectors of `lanes`, or if the pieces would be too short.
std::optional<MapPieces> splitAtEdges(const MapNest &nest, int64_t lanes);

} // namespace castnn::cpu
