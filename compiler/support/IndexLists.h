// Makes one list of indices from others.
#pragma once

#include "compiler/support/Index.h"

namespace castnn {

inline Indices joined(llvm::ArrayRef<Index> front, llvm::ArrayRef<Index> back) {
  Indices result(front);
  result.append(back.begin(), back.end());
  return result;
}

inline Indices replaced(llvm::ArrayRef<Index> indices, int64_t axis, const Index &index) {
  Indices result(indices);
  result[axis] = index;
  return result;
}

inline Indices inserted(llvm::ArrayRef<Index> indices, int64_t axis, const Index &index) {
  Indices result(indices);
  result.insert(result.begin() + axis, index);
  return result;
}

inline Indices removed(llvm::ArrayRef<Index> indices, int64_t axis) {
  return joined(indices.take_front(axis), indices.drop_front(axis + 1));
}

} // namespace castnn
