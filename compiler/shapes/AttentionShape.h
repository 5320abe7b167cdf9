// The sizes of an attention, which is all that selection looks at.
#pragma once

#include <cstdint>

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

} // namespace castnn
