// Cuts attention into blocks of keys for the cache, and into runs of queries for the threads.
#pragma once

#include "compiler/select/ContractionSchedule.h"

#include <string_view>

namespace castnn {

struct AttentionShape {
  int64_t heads = 1;
  int64_t queries = 1;
  int64_t keys = 1;
  /// The length of a query or a key, and that of a value.
  int64_t depth = 1;
  int64_t width = 1;
  /// Whether each query, key and value is contiguous.
  bool hasContiguousVectors = true;
};

struct AttentionSchedule {
  /// Whether keys and values are packed for register tiles. A few queries would not repay that,
  /// and read them in place, one query at a time.
  bool packs = false;
  /// The keys that stay in the private cache, with their values, while a run of queries passes.
  int64_t keysPerBlock = 0;
  /// Both products cut the queries so, into tiles of up to `panelWidth` columns.
  RowTiling tiling;
  int64_t panelWidth = 0;
  /// How many runs a head's tiles make. Each run packs the keys and values again.
  int64_t runs = 1;
  double cyclesPerRun = 0;

  /// One of the two products, as a single block.
  ContractionSchedule product(int64_t depth, int64_t columns, const InstructionSet &isa) const;
};

/// Why two products and a softmax suit the shape better, or "".
std::string_view obstacleToCpuAttention(const AttentionShape &shape);

AttentionSchedule scheduleAttention(const AttentionShape &shape, const InstructionSet &isa);

} // namespace castnn
