// The contents of a `#graph.compressed` constant: weights that are floats, but stored in fewer
// bits.
#pragma once

#include "compiler/constants/HostTensor.h"
#include "compiler/support/Index.h"

namespace castnn {

/// The members are those of the attribute, which GraphBase.td describes.
struct CompressedData {
  static CompressedData of(graph::CompressedAttr attribute);

  /// The floats that the codes stand for.
  HostTensor widened() const;
  /// Where in `scales` and `zeroPoints` the numbers for the element at `indices` are.
  Index blockAt(llvm::ArrayRef<Index> indices) const;
  /// The bits that a code needs.
  int64_t bitsPerCode() const;

  HostTensor codes;
  Shape blocks;
  HostTensor scales;
  HostTensor zeroPoints;
};

/// Null unless `tensor` is a compressed constant, or a view of one.
graph::CompressedAttr compressedAttrOf(mlir::Value tensor);

graph::ConstantOp createConstant(mlir::OpBuilder &ir, mlir::Location location,
                                 const CompressedData &data);

/// The fewest of 2, 4, 8 and 64 bits that hold signed integers from `min` to `max`.
int64_t bitsForRange(int64_t min, int64_t max);

/// `tensor` with each element rounded to the nearest of the float type `type`.
HostTensor roundedTo(const HostTensor &tensor, mlir::Type type);
/// The same for a tensor of `f32`, but null if that would change an element.
HostTensor exactlyAs(const HostTensor &floats, mlir::Type type);

} // namespace castnn
