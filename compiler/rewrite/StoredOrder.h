// Changes the order of a tensor in memory, and leaves its shape as it is.
#pragma once

#include "compiler/emit/GraphBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace castnn {

/// A view of a copy of `tensor`, in which the axis `from` is stored as axis number `to`.
inline mlir::Value storedWithAxisMoved(GraphBuilder graph, mlir::Value tensor, int64_t from,
                                       int64_t to) {
  Shape order = llvm::to_vector<6>(llvm::seq(std::ssize(graph::shapeOf(tensor))));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return graph.transpose(graph.copy(graph.transpose(tensor, order)),
                         mlir::invertPermutationVector(order));
}

} // namespace castnn
