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

} // namespace castnn
