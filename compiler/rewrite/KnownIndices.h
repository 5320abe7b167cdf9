// Finds the integers of a scalar region that are affine in its coordinates, however computed.
#pragma once

#include "compiler/support/Index.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

/// Sees through arithmetic, through checks that the ranges decide, and through constant tables
/// whose entries rise evenly. The variables are the coordinates, then the counters of `scf.for`
/// loops.
class KnownIndices {
public:
  explicit KnownIndices(mlir::Region &region);
  /// For a part of the domain: `coordinates` are in terms of variables with `extents`.
  KnownIndices(mlir::Region &region, llvm::ArrayRef<Index> coordinates,
               llvm::ArrayRef<int64_t> extents);

  std::optional<Index> of(mlir::Value value) const;
  /// Nothing unless all are known.
  std::optional<Indices> of(mlir::ValueRange values) const;
  /// The indices of a `graph.read` without padding, or of a `graph.gather`.
  std::optional<Indices> indicesOf(mlir::Operation *access) const;
  /// The size of each variable.
  llvm::ArrayRef<int64_t> extents() const { return sizes; }

private:
  std::optional<Index> compute(mlir::Operation *op) const;

  Shape sizes;
  Indices coordinates;
  llvm::DenseMap<mlir::Value, Index> known;
};

} // namespace castnn
