// The steps through a `graph.trees`, which its expansion and its kernels share.
#pragma once

#include "compiler/emit/GraphBuilder.h"
#include "dialects/graph/TreeOps.h"

namespace castnn {

/// A node is its number, as a value of type `index`.
class TreeWalk {
public:
  using Reader = std::function<Val(mlir::Value tensor, llvm::ArrayRef<Index> at)>;
  /// Gives one row's key in a column.
  using Row = llvm::function_ref<Val(const Index &column)>;

  TreeWalk(Builder &b, graph::TreesOp op, Reader read) : b(b), op(op), read(std::move(read)) {}

  Val root(const Index &group, const Index &tree);
  /// Takes `row` from each of `nodes` to a leaf. The walks advance together and have no branches,
  /// so a processor overlaps their loads.
  Vals descend(Row row, Vals nodes);
  /// A leaf's row of the weights.
  Index weightsOf(Val leaf);

private:
  Val field(Val node, int64_t number);
  Val step(Row row, Val node);

  Builder &b;
  graph::TreesOp op;
  Reader read;
};

/// Builds maps that compute `op`. `finish` gets each combined value, in the result's domain.
mlir::Value expandTrees(GraphBuilder &graph, graph::TreesOp op, Epilogue finish);

} // namespace castnn
