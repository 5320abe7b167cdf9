// How the right operand of a GEMM is packed, and where its elements come from.
#pragma once

#include "compiler/support/Index.h"

namespace castnn {

/// `batch` matrices of `depth` x `columns`, each cut into panels of `width` columns that are stored
/// one after another. The last is filled up with zeros.
struct PanelLayout {
  int64_t batch;
  int64_t depth;
  int64_t columns;
  int64_t width;

  int64_t panels() const { return ceilDiv(columns, width); }
  /// Of one matrix, with the zeros.
  int64_t paddedColumns() const { return panels() * width; }
  int64_t size() const { return batch * depth * paddedColumns(); }
  Shape sizes() const { return {batch, depth, columns}; }
};

/// Where an element of such matrices is in their tensor.
using MatrixSource =
    llvm::function_ref<Indices(const Index &batch, const Index &depth, const Index &column)>;

/// Where the elements of strided matrices are in memory: at the sum of one offset from each list.
struct MatrixOffsets {
  MatrixOffsets() = default;
  /// `offset` is a sum of one term for each of the three coordinates of `sizes`.
  MatrixOffsets(const Index &offset, llvm::ArrayRef<int64_t> sizes);

  std::vector<int64_t> batches;
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
};

} // namespace castnn
