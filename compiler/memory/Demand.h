// What one op reads of a tensor, and the box that holds what several read.
#pragma once

#include "compiler/support/Box.h"
#include "compiler/support/Index.h"

#include "mlir/IR/Value.h"

namespace castnn {

/// Indices whose variables run from 0 up to sizes that vary.
class LiveIndices {
public:
  LiveIndices() = default;
  /// A coordinate for each dimension of `box`.
  explicit LiveIndices(const Box &box);

  /// A further variable.
  Index add(int64_t bound, const SizeExpr &size);
  /// One more than the greatest value of `index`.
  SizeExpr reach(const Index &index) const;
  /// An index that a scalar region computes from the coordinates, within `bound`, in further
  /// variables.
  Index add(mlir::Value index, int64_t bound);

  Indices coordinates;

private:
  /// By variable.
  SizeExprs sizes;
};

struct Demand {
  LiveIndices variables;
  Indices at;
};

/// The least box of `shape` that holds all the `demands`. A dimension of which they always take
/// most is whole, so that its kernels keep their static loops.
Box boxAround(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<Demand> demands);

} // namespace castnn
