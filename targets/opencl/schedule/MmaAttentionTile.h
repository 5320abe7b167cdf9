// How the warps of a work-group share an attention on tensor cores. Free of MLIR.
#pragma once

#include "compiler/shapes/AttentionShape.h"
#include "targets/opencl/schedule/MmaSchedule.h"

#include <optional>

namespace castnn::opencl {

/// The members are those of `#opencl.mma_attention`.
struct MmaAttentionTile {
  MmaInput input;
  int64_t warps, rows, keys;

  int64_t groupSize() const { return warps * warpSize; }
  int64_t queries() const { return warps * rows; }
  /// The packs of a query or a key, and the columns of a value, with their padding.
  int64_t depth(const AttentionShape &shape) const;
  static int64_t width(const AttentionShape &shape);
  /// Between the rows in local memory, so that a warp's loads meet in no bank.
  int64_t keyStride(const AttentionShape &shape) const;
  static int64_t valueStride(const AttentionShape &shape) { return width(shape) + vectorLanes; }
  /// A row of the values in local memory has a pack of neighbouring keys for each column.
  int64_t valueRows() const { return keys / termsPerPack(input); }
};

/// Why the tile cannot be used, or the empty string.
llvm::StringRef obstacleTo(const MmaAttentionTile &tile, const AttentionShape &shape,
                           const DeviceProfile &profile);

/// For the typical `shape`; nothing if tensor cores do not suit it.
std::optional<MmaAttentionTile> mmaAttentionTileFor(MmaInput input, const AttentionShape &shape,
                                                    const DeviceProfile &profile);

} // namespace castnn::opencl
