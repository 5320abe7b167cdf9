// The three transforms of Winograd's minimal filtering algorithm, as in Lavin and Gray.
#pragma once

#include "dialects/enums/Algorithm.h"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace castnn {

/// F(tile x tile, window x window): a tile of outputs from one multiplication at each of `points()`
/// squared points.
struct WinogradVariant {
  int64_t tile;
  int64_t window;

  int64_t points() const { return tile + window - 1; }
};

using Matrix = std::vector<std::vector<double>>;

/// In one dimension, `y = output * ((filter * g) . (input * d))`. The points are zero, then pairs
/// `p, -p`, then infinity. So rows `2i + 1` and `2i + 2` of `input`, and those columns of `output`,
/// differ only in the sign of every other entry.
struct WinogradMatrices {
  /// points x points
  Matrix input;
  /// points x window
  Matrix filter;
  /// tile x points
  Matrix output;
};

/// Of one of Winograd's algorithms.
WinogradVariant winogradVariantOf(Algorithm algorithm);

/// `variant` has 4, 6 or 8 points.
WinogradMatrices winogradMatrices(WinogradVariant variant);

/// window x points: gives the taps back from their transform, each from as few points as can be.
Matrix filterInverse(WinogradVariant variant);

} // namespace castnn
