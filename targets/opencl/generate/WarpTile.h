// Says which lane of a warp holds which part of a tile of accumulators, and multiplies into it.
#pragma once

#include "targets/opencl/generate/Gemm.h"
#include "targets/opencl/generate/Packs.h"

namespace castnn::opencl {

/// A lane loads a pack of four neighbouring columns, and gives each to another instruction. That
/// leaves it with neighbouring results, so the epilogue needs no pass through local memory.
class WarpTile {
public:
  /// With `isWide` a lane has eight neighbouring columns, and else two times four.
  WarpTile(KernelBuilder &k, MmaInput input, int64_t rows, int64_t columns, bool isWide,
           const Index &item);

  int64_t fragmentsDown() const { return rows / mmaRows; }
  int64_t blocks() const { return columns / blockColumns; }
  Vals zeros() const;

  /// The first of the four columns of `block` that this lane loads.
  Index loadedColumn(int64_t block) const { return columnLoadedBy(quad + block * quads); }
  /// The same for any quad, counted through the blocks.
  Index columnLoadedBy(const Index &number) const;
  /// One instruction's left operand for each fragment, from local memory. `locate` gets a row, and
  /// which of the instruction's two vectors of packs is meant.
  Vals loadLefts(llvm::function_ref<Pointer(const Index &row, const Index &half)> locate) const;
  /// Adds one instruction's depth. `rights` has the lane's first and second packs of each block.
  void multiply(llvm::ArrayRef<Val> lefts, llvm::ArrayRef<Val> rights,
                llvm::MutableArrayRef<Val> accumulators) const;
  /// The lane's results, row by row, for a tile that starts at this row and column.
  llvm::SmallVector<Accumulators> unpack(llvm::ArrayRef<Val> accumulators,
                                         const Index &firstRow = 0,
                                         const Index &firstColumn = 0) const;

  /// Lane `4 * quad + member` has rows `quad`, `quad + 8` and so on.
  Index lane, quad, member;
  static constexpr int64_t quads = 8, members = 4;

private:
  KernelBuilder &k;
  const MmaInput input;
  const int64_t rows, columns;
  const bool isWide;
};

/// A lane that has loaded four neighbouring packs of each of its two rows gives them to two
/// instructions. This is the operand of number `half`.
Val leftFragment(Val upperRow, Val lowerRow, int64_t half);

} // namespace castnn::opencl
