// Evaluates a sum of products as a GEMM, which computes each factor once and not for every term.
#pragma once

#include "compiler/constants/Lanes.h"
#include "compiler/support/Arithmetic.h"
#include "dialects/graph/GraphOps.h"

#include <vector>

namespace castnn {

/// A reduction whose terms are products, such as the expansion of a matmul or a convolution. Each
/// sum takes its terms in order, in double precision, where a product of two fp32 values is exact.
class Contraction {
public:
  /// Nothing if `op`, computed for `shape` over `extents`, is no such sum, or gains too little.
  static std::optional<Contraction> of(graph::ReduceOp op, llvm::ArrayRef<int64_t> shape,
                                       llvm::ArrayRef<int64_t> extents);

  /// Takes the columns' factor, from position `first` of its domain on.
  void pack(llvm::ArrayRef<Lane> factors, int64_t first);

  /// Once the columns are packed: collects consecutive rows, and multiplies them a block at a time.
  class RowBlock {
  public:
    RowBlock(const Contraction &whole, llvm::MutableArrayRef<Lane> totals);
    /// Takes the rows' factor, from position `first` of its domain on.
    void add(llvm::ArrayRef<Lane> factors, int64_t first);
    /// Stores the totals of the whole rows that are waiting.
    void flush();

  private:
    const Contraction &whole;
    llvm::MutableArrayRef<Lane> totals;
    std::vector<Lane> lines;
    std::vector<Lane> accumulators;
    int64_t firstRow = 0;
    int64_t rowCount = 0;
  };

  struct Operand {
    mlir::Value factor;
    /// The reduction's, with size 1 where the factor does not vary. A line is `depth` positions.
    Shape domain;
    /// For each line, the GEMM that it belongs to.
    std::vector<int64_t> gemms;
    /// The position of a total is the offset of its row plus that of its column in a GEMM.
    std::vector<int64_t> offsets;
  };
  Operand rows;
  Operand columns;
  int64_t depth = 0;

private:
  bool isFloat = false;
  /// The columns of one GEMM, in whole panels.
  int64_t width = 0;
  /// The number of each of the columns' lines within its GEMM.
  std::vector<int64_t> columnNumbers;
  std::vector<Lane> panels;
};

} // namespace castnn
