// The weights of all plans of a bundle, each distinct blob once.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace castnn {

class WeightPool {
public:
  static constexpr int64_t alignment = 64;

  /// Returns the blob's offset in the pool. The memory is borrowed: it must stay valid and
  /// unchanged for as long as the pool is used.
  int64_t add(llvm::ArrayRef<char> blob);

  /// In bytes, a multiple of `alignment`.
  int64_t size() const { return end; }

  /// A hash of the contents and their places.
  uint64_t fingerprint() const;

  /// What `create` computes from the pool's bytes.
  uint64_t checksum() const;

  /// Writes the `size()` bytes of the pool.
  void write(llvm::raw_ostream &os) const;

private:
  struct Entry {
    llvm::ArrayRef<char> blob;
    int64_t offset;
    uint64_t hash;
  };
  std::vector<Entry> entries;
  std::unordered_multimap<uint64_t, size_t> entriesByHash;
  int64_t end = 0;
};

} // namespace castnn
