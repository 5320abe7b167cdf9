// Stores each distinct blob of weights once.
#include "targets/bundle/WeightPool.h"

#include "runtime/castnn_checksum.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/xxhash.h"

namespace castnn {

template <typename T>
static uint64_t hashOf(llvm::ArrayRef<T> data) {
  return llvm::xxh3_64bits(
      llvm::ArrayRef(reinterpret_cast<const uint8_t *>(data.data()), data.size() * sizeof(T)));
}

int64_t WeightPool::add(llvm::ArrayRef<char> blob) {
  if (blob.empty())
    return 0;
  const uint64_t hash = hashOf(blob);
  for (const auto &[_, index] : llvm::make_range(entriesByHash.equal_range(hash))) {
    const Entry &entry = entries[index];
    if (llvm::StringRef(entry.blob.data(), entry.blob.size()) ==
        llvm::StringRef(blob.data(), blob.size()))
      return entry.offset;
  }
  entriesByHash.emplace(hash, entries.size());
  entries.push_back({blob, end, hash});
  end += static_cast<int64_t>(llvm::alignTo(blob.size(), alignment));
  return entries.back().offset;
}

uint64_t WeightPool::fingerprint() const {
  std::vector<uint64_t> hashesAndSizes;
  for (const Entry &entry : entries)
    hashesAndSizes.insert(hashesAndSizes.end(), {entry.hash, entry.blob.size()});
  return hashOf<uint64_t>(hashesAndSizes);
}

uint64_t WeightPool::checksum() const {
  static_assert(alignment == castnn_runtime::Checksum::stripeBytes);
  castnn_runtime::Checksum sum;
  for (const Entry &entry : entries) {
    const size_t whole = llvm::alignDown(entry.blob.size(), alignment);
    sum.add(entry.blob.data(), whole);
    char padded[alignment] = {};
    llvm::copy(entry.blob.drop_front(whole), padded);
    sum.add(padded, whole < entry.blob.size() ? alignment : 0);
  }
  return sum.value();
}

void WeightPool::write(llvm::raw_ostream &os) const {
  for (const Entry &entry : entries) {
    os.write(entry.blob.data(), entry.blob.size());
    os.write_zeros(llvm::alignTo(entry.blob.size(), alignment) - entry.blob.size());
  }
}

} // namespace castnn
