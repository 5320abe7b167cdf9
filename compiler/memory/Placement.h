// Finds where an element of any tensor lies, once memory is planned.
#pragma once

#include "compiler/support/Index.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

/// From memory planning, on the model: the most bytes of the arena that are needed at one time.
constexpr llvm::StringLiteral peakLiveBytesAttrName = "graph.peak_live_bytes";

/// From memory planning, on an op with a result that lies inside a larger buffer of the arena, as a
/// piece of a concatenation does: for each result, the offset at which its buffer starts.
constexpr llvm::StringLiteral bufferStartsAttrName = "buffer_starts";

struct ElementAddress {
  /// The tensor under the views.
  mlir::Value root;
  /// Exactly one of these two is set. A constant is dense and row-major.
  graph::PlaceAttr place;
  graph::ConstantOp constant;
  /// In elements, from the constant's start or from the place's offset.
  Index offset;
};

/// The place of an argument of the model or of a loop, or of a result of an op that is no view or
/// constant.
graph::PlaceAttr placeOf(mlir::Value root);

/// Where the buffer that holds `root` starts. A device may keep different buffers apart.
int64_t bufferStartOf(mlir::Value root);

/// Where the element of `tensor` at `indices` lies.
ElementAddress addressOf(mlir::Value tensor, llvm::ArrayRef<Index> indices);

} // namespace castnn
