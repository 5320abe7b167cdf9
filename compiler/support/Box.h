// The part of a tensor, or of a domain, that one run needs. Free of MLIR.
#pragma once

#include "compiler/support/SizeExpr.h"

namespace castnn {

/// Strides are those of the bounds, and a run takes the first `size` positions along each *axis*. A
/// dimension is one axis, or several if it joins some: the rows of a matmul may be a batch of
/// sequences, each shorter than its bound.
class Box {
public:
  struct Axis {
    bool isFull() const { return size == bound; }

    int64_t dim;
    int64_t bound;
    SizeExpr size;
  };

  Box() = default;
  explicit Box(std::vector<Axis> axes) : axisList(std::move(axes)) {}
  /// One axis for each dimension. With no `sizes`, all of `shape`.
  explicit Box(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<SizeExpr> sizes = {});

  /// In the order of the dimensions, the most significant first.
  llvm::ArrayRef<Axis> axes() const { return axisList; }
  int64_t rank() const { return axisList.empty() ? 0 : axisList.back().dim + 1; }
  Shape shape() const;
  bool isFull() const;
  SizeExpr count() const;

  /// The dimensions from `begin` up to `end`.
  Box slice(int64_t begin, int64_t end) const;
  Box dropBack(int64_t dims) const { return slice(0, rank() - dims); }
  Box takeBack(int64_t dims) const { return slice(rank() - dims, rank()); }
  /// These dimensions followed by those of `rhs`.
  Box operator+(const Box &rhs) const;

  /// Whether its elements are the first ones in row-major order, with no gaps.
  bool isPrefix() const;
  /// How many elements in row-major order reach to its last one.
  SizeExpr reach() const;
  /// The same along one dimension, which counts from the end if it is negative.
  SizeExpr size(int64_t dim) const;

private:
  std::vector<Axis> axisList;
};

} // namespace castnn
