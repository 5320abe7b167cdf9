// The steps of an attention that do not depend on how work-items share it.
#pragma once

#include "targets/opencl/generate/WorkItems.h"

namespace castnn::opencl {

/// Both lie from 0 to a run's number of keys. The range is empty unless `first` is below `end`.
struct KeyRange {
  Index first, end;
};

/// What the online softmax knows of a query after some keys.
struct Softmax {
  Val largest, total;
};

/// The way in which the four elements of a piece run, as an index into a matrix's sizes.
enum Direction : uint8_t { Down, Across };

/// The part of an attention that a run computes.
struct LiveAttention {
  explicit LiveAttention(graph::AttentionOp op);

  Box heads;
  SizeExpr queries;
  /// The heads, numbered with no gaps, by the queries.
  Box work;
};

/// Where four elements start that a work-item moves, and whether it has them.
struct Piece {
  Index row, column;
  Val exists;
};

/// Shares out a tile among a group, whose neighbouring work-items take neighbours in `order`.
llvm::SmallVector<Piece> ownPieces(KernelBuilder &k, const Index &item, int64_t groupSize,
                                   const Shape &order,
                                   llvm::function_ref<Piece(const Indices &)> place);
/// The same for pieces that run along the rows of a tile.
llvm::SmallVector<Piece> piecesOfRows(KernelBuilder &k, const Index &item, int64_t groupSize,
                                      int64_t rows, int64_t columns);

/// One head of an attention.
struct Head {
  Indices indices(const Index &row, const Index &column) const;
  Pointer at(mlir::Value tensor, const Index &row, const Index &column) const {
    return k.at(tensor, indices(row, column));
  }

  /// The four elements from `first` along `axis`, with zeros outside the matrix. Its other axis
  /// counts queries or keys, which end at `count`.
  Val loadFour(mlir::Value tensor, const Indices &first, Direction axis, const Index &count,
               mlir::Type type) const;

  /// The keys that `query` sees.
  KeyRange keysOf(const Index &query);
  /// Minus infinity outside `visible`, so `key` may be any. A run must have keys.
  Val score(const Index &query, const Index &key, const KeyRange &visible, Val dotProduct);
  /// A guarded op keeps NaN out of its accumulators. The total gets it, and so zeroes the row.
  Val forAccumulators(Val factor);
  Val scaleFor(Val total);

  KernelBuilder &k;
  graph::AttentionOp op;
  Index number;
};

/// The shortest range that holds the keys of `count` ranges. Its `first` never passes its `end`.
KeyRange unionOf(KernelBuilder &k, graph::AttentionOp op, int64_t count,
                 llvm::function_ref<KeyRange(const Index &)> rangeAt);

/// Passes over NaN in `candidate`, which reaches the total anyway.
Val greater(Val best, Val candidate);

/// How many keys are summed one after another: a block of the sum over all of them.
int64_t keysPerSum(KernelBuilder &k, graph::AttentionOp op);

/// For any device: one work-item takes `keys`, which the query sees, one at a time. `finish` gets
/// each column's sum, not yet divided by the total.
void attendAlone(Head head, const Index &query, const KeyRange &keys,
                 llvm::function_ref<void(const Softmax &, const Index &column, Val sum)> finish);

} // namespace castnn::opencl
