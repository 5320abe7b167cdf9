// The strings that a model knows, as a hash table with linear probing that lies among its weights.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_api.h"
#include "castnn_config.h"

#include <string.h>

namespace CASTNN_NAMESPACE {

/// FNV-1a, with its high bits mixed, since `firstSlot` takes those.
inline uint32_t hashOf(const castnn_string &text) {
  uint32_t hash = 2166136261U;
  for (size_t i = 0; i < text.size; ++i)
    hash = (hash ^ static_cast<unsigned char>(text.data[i])) * 16777619U;
  return (hash ^ hash >> 15) * 2654435769U;
}

inline size_t firstSlot(uint32_t hash, size_t slotCount) {
  return static_cast<size_t>(uint64_t{hash} * slotCount >> 32);
}

inline size_t nextSlot(size_t slot, size_t slotCount) {
  return slot + 1 == slotCount ? 0 : slot + 1;
}

inline bool areEqual(const castnn_string &a, const castnn_string &b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/// In `uint32_t`s: the count of strings; where each starts among the characters, and where the last
/// ends; and twice as many slots, each 0 or an id plus 1. Then the characters, with a 0 after each
/// string.
class Dictionary {
public:
  explicit Dictionary(const unsigned char *bytes) : bytes(bytes), count(word(0)) {}

  castnn_string operator[](size_t id) const {
    const auto *characters = reinterpret_cast<const char *>(bytes) + (4 * (2 + (3 * count)));
    return {characters + word(1 + id), word(2 + id) - word(1 + id) - 1};
  }

  /// Negative if it is not there.
  int32_t find(const castnn_string &text, uint32_t hash) const {
    for (size_t slot = firstSlot(hash, 2 * count);; slot = nextSlot(slot, 2 * count)) {
      const size_t entry = word(2 + count + slot);
      if (entry == 0 || areEqual((*this)[entry - 1], text))
        return static_cast<int32_t>(entry) - 1;
    }
  }

private:
  size_t word(size_t index) const {
    uint32_t value = 0;
    memcpy(&value, bytes + (index * sizeof value), sizeof value);
    return value;
  }

  const unsigned char *bytes;
  size_t count;
};

} // namespace CASTNN_NAMESPACE
