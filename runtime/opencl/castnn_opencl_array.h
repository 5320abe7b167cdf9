// An array on the heap, without the C++ library.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_config.h"

#include <stdlib.h>

namespace CASTNN_NAMESPACE::cl {

/// Zeroed memory that is freed with its owner. `T` needs no constructor.
template <typename T>
class Array {
public:
  Array() = default;
  Array(const Array &) = delete;
  Array &operator=(const Array &) = delete;
  ~Array() { free(items); }

  /// Drops the old items. Leaves none if there is no memory. A spare zero follows the last.
  [[nodiscard]] bool allocate(size_t newCount) {
    free(items);
    items = static_cast<T *>(calloc(newCount + 1, sizeof(T)));
    count = items ? newCount : 0;
    return items != nullptr;
  }

  size_t size() const { return count; }
  T *begin() const { return items; }
  T *end() const { return items + count; }
  T &operator[](size_t index) const { return items[index]; }

private:
  T *items = nullptr;
  size_t count = 0;
};

} // namespace CASTNN_NAMESPACE::cl
