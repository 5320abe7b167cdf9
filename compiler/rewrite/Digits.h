// Takes a domain apart into the digits that an offset is linear in, to reorder or invert it.
#pragma once

#include "compiler/support/Index.h"

namespace castnn {

/// `coordinate[dim] / weight % size`, which is the whole coordinate unless a reshape has split it.
struct Digit {
  unsigned dim;
  int64_t weight;
  int64_t size;
  /// What one step adds to the offset.
  int64_t stride = 0;
};

struct Digits {
  /// In the domain's row-major order; none has size 1.
  llvm::SmallVector<Digit, 6> digits;
  /// Otherwise a division remains, and the strides only hint at the order of the digits.
  bool isLinear = true;
};

/// `offset` is in the coordinates of `domain`.
Digits digitsOf(const Index &offset, llvm::ArrayRef<int64_t> domain);

bool hasNestedDivision(const Index &index);
/// `at`, over `domain`, without the divisions of divisions that a chain of reshapes and transposes
/// leaves, where digits can do without them.
Indices untangle(llvm::ArrayRef<Index> at, llvm::ArrayRef<int64_t> domain);

/// Whether the last coordinate is divided, into runs that are worth vector loads of their own.
bool splitsIntoLongRuns(const Digits &split);

/// Puts the digits in the order in which memory holds them, and says whether any moved. One that
/// does not move the offset stays behind the one before it.
bool sortByStride(llvm::MutableArrayRef<Digit> digits);

/// A new domain and its relation to an old one.
struct DomainChange {
  Shape shape;
  /// The old coordinates in terms of the new, and the reverse.
  Indices oldIndices;
  Indices newIndices;
};

/// The domain whose dimensions are `digits`; neighbours from one coordinate are joined again if
/// their strides allow. A digit that is left out counts as 0.
DomainChange changeDomain(llvm::ArrayRef<int64_t> domain, llvm::ArrayRef<Digit> digits);

/// If `at`, over `domain`, names each element of a tensor of `shape` exactly once: the coordinates
/// in `domain`, in terms of that tensor's.
std::optional<Indices> invert(llvm::ArrayRef<Index> at, llvm::ArrayRef<int64_t> domain,
                              llvm::ArrayRef<int64_t> shape);

} // namespace castnn
