// The loops over a map or a part of it, and how its accesses move along them.
#pragma once

#include "compiler/support/Box.h"
#include "compiler/support/Index.h"
#include "dialects/graph/GraphOps.h"

#include <memory>

namespace castnn::cpu {

/// A loop nest. Its *counters* are indices into `loops`.
struct MapNest {
  /// An offset in memory, or any other index that the body needs as a number.
  struct Access {
    Index offset;
    /// Set for a read that every element makes and that has no padding.
    graph::ReadOp plainRead;
    bool isCoordinate = false;
  };

  /// A loop for each dimension.
  explicit MapNest(graph::MapOp op);
  /// A loop for each digit, where a read divides the coordinates and digits spare that.
  std::optional<MapNest> byDigits() const;

  /// The same with loop `from` moved inward, to just before loop `end`.
  MapNest withLoopMoved(int64_t from, int64_t end) const;

  /// Gives the nest a copy of its body to change.
  graph::MapOp copyBody();
  mlir::Region &body() const { return (copy ? copy->get() : graph::MapOp(op)).getBody(); }

  /// The coordinates of the body.
  Indices at(llvm::ArrayRef<Index> counters) const { return substitute(coordinates, counters); }
  /// Those of the element of `op` that the body gives.
  Indices resultAt(llvm::ArrayRef<Index> counters) const;
  Index resultOffset(llvm::ArrayRef<Index> counters) const;
  llvm::SmallVector<Access> accesses(llvm::ArrayRef<Index> counters) const;

  /// The counters of any element, where loops `begin` to `end` run as one and are at `position`.
  Indices countersWith(int64_t begin, int64_t end, const Index &position) const;
  /// The first loop, from `begin` on, that can run as one with all up to `end`, dividing no index.
  int64_t firstMergeable(int64_t begin, int64_t end) const;

  graph::MapOp op;
  Box loops;
  /// In terms of the counters. A copy of the body may have more than `op` has.
  Indices coordinates;
  std::shared_ptr<mlir::OwningOpRef<graph::MapOp>> copy;
};

} // namespace castnn::cpu
