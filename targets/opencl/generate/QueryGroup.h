// The queries and keys of one work-group of a fused attention, on tensor cores or without them.
#pragma once

#include "compiler/select/AttentionSelection.h"
#include "targets/opencl/generate/KeyParts.h"

namespace castnn::opencl {

struct QueryGroup {
  /// `group` is a head, a tile of `rows` of its queries and a part of its keys.
  QueryGroup(KernelBuilder &k, graph::AttentionOp op, int64_t rows, const KeyParts &keyParts,
             const Indices &group)
      : k(k), op(op), shape(attentionShapeOf(op)), live(op), groupRows(rows), keyParts(keyParts),
        head{k, op, positionIn(k, live.heads, named(k, group[0], "head"))},
        firstQuery(named(k, group[1] * rows, "first")), keyPart(group[2]) {}

  /// Rows past the last query repeat it.
  Index queryOf(const Index &row) { return k.min(firstQuery + row, lastOf(k, live.queries)); }

  /// Sets `keys`, and `visible` for the work-item's `ownRows`.
  void findKeys(int64_t ownRows, llvm::function_ref<Index(int64_t)> rowOf) {
    auto visibleTo = [&](const Index &row) { return head.keysOf(queryOf(row)); };
    keys = keyParts.partOf(k, unionOf(k, op, groupRows, visibleTo), keyPart);
    for (int64_t row = 0; row < ownRows; ++row) {
      const KeyRange own = visibleTo(rowOf(row));
      visible.push_back({own.first, k.min(own.end, keys.end)});
    }
  }

  Index countBlocks(int64_t blockKeys) {
    return k.max(keys.end - keys.first + (blockKeys - 1), 0) / blockKeys;
  }

  KernelBuilder &k;
  graph::AttentionOp op;
  const AttentionShape shape;
  const LiveAttention live;
  const int64_t groupRows;
  const KeyParts &keyParts;
  Head head;
  const Index firstQuery, keyPart;
  /// Those that any query of the group sees, and those of each of the work-item's.
  KeyRange keys;
  llvm::SmallVector<KeyRange> visible;
};

} // namespace castnn::opencl
