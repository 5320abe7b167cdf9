// Follows an element of a view down to the tensor that holds it.
#pragma once

#include "compiler/emit/AffineIndex.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

struct RootElement {
  mlir::Value root;
  Indices indices;
};

inline RootElement throughViews(mlir::Value tensor, llvm::ArrayRef<Index> indices) {
  RootElement element{tensor, Indices(indices)};
  while (auto view = element.root.getDefiningOp<graph::ViewOp>())
    element = {view.getSource(), applyMap(view.getMap(), element.indices)};
  return element;
}

/// The same over the whole of `tensor`.
inline RootElement throughViews(mlir::Value tensor) {
  return throughViews(tensor, domainIndices(graph::shapeOf(tensor)));
}

/// The row-major position of an element in the tensor under the views, or in a routine's memref.
inline Index rootOffset(mlir::Value tensor, llvm::ArrayRef<Index> indices) {
  auto [root, at] = throughViews(tensor, indices);
  return linearize(at, llvm::cast<mlir::ShapedType>(root.getType()).getShape());
}

/// The same over the whole of `tensor`.
inline Index rootOffset(mlir::Value tensor) {
  return rootOffset(tensor, domainIndices(graph::shapeOf(tensor)));
}

} // namespace castnn
