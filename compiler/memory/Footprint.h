// The bytes that a strided tensor covers, and whether two such sets meet. Free of MLIR.
#pragma once

#include "compiler/support/Arithmetic.h"

namespace castnn {

/// Pieces of a concatenation interleave, so their ranges of bytes meet where their elements do not.
class Footprint {
public:
  /// `offset` is in bytes and `strides`, none of which is negative, in elements.
  Footprint(int64_t offset, llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> strides,
            int64_t elementBytes);

  bool isEmpty() const { return last < first; }
  /// One past its last byte.
  int64_t end() const { return last + 1; }
  bool overlaps(const Footprint &other) const;
  /// Whether the strides do not nest, as where two elements share their bytes.
  bool repeatsBytes() const;

private:
  /// Adds `stride` bytes up to `steps` times.
  struct Axis {
    int64_t stride, steps;
  };

  static bool canReach(int64_t distance, llvm::ArrayRef<Axis> axes);

  int64_t first, last;
  /// By falling stride. The bytes of an element are one of them.
  llvm::SmallVector<Axis> axes;
};

} // namespace castnn
