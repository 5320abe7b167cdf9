// Moves elements between layouts with whole-vector loads and shuffles.
#pragma once

#include "compiler/generate/Pointer.h"

namespace castnn::cpu {

constexpr int64_t bytesPerLane = 4;

/// The bytes of a vector of int32, as `Pointer::storeGroups` takes them.
Val asByteGroups(Val integers);

/// Whether vectors of `element` are rearranged in registers. Others move one at a time.
bool canShuffle(mlir::Type element);

/// Whether a few whole vectors hold all the elements that `offset` reaches across `lanes`.
bool isNearlyContiguous(const Index &offset, Lanes lanes);

/// `from.load(lanes)`, by shuffles where the elements are nearly contiguous: reversed, repeated,
/// a few apart, or in a few runs. It touches nothing before the first or after the last of them.
Val loadShuffled(const Pointer &from, Lanes lanes);

/// The corner of a matrix whose rows are contiguous and `stride` elements apart.
struct StridedRows {
  Pointer corner;
  int64_t stride;
};

/// Stores `rows` x `columns` elements at `to`, from the transposed matrix at `from`. Neither size
/// exceeds `width`, the lanes of a vector, except that 8-bit integers may have `bytesPerLane *
/// width` columns, which is faster.
void transposeTile(const StridedRows &from, const StridedRows &to, int64_t rows, int64_t columns,
                   int64_t width);

} // namespace castnn::cpu
