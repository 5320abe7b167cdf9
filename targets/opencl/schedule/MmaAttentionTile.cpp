#include "targets/opencl/schedule/MmaAttentionTile.h"

#include "compiler/support/Arithmetic.h"

namespace castnn::opencl {

/// The four packs that each of a row's four lanes loads.
constexpr int64_t loadedDepth = 2 * mmaDepth;

int64_t MmaAttentionTile::depth(const AttentionShape &shape) const {
  return roundUp(ceilDiv(shape.depth, termsPerPack(input)), loadedDepth);
}

int64_t MmaAttentionTile::width(const AttentionShape &shape) {
  return roundUp(shape.width, blockColumns);
}

int64_t MmaAttentionTile::keyStride(const AttentionShape &shape) const {
  return depth(shape) | loadedDepth;
}

llvm::StringRef obstacleTo(const MmaAttentionTile &tile, const AttentionShape &shape,
                           const DeviceProfile &profile) {
  constexpr int64_t widestHead = 256, forAddresses = 48;
  if (tile.input == MmaInput::Int8 || !llvm::is_contained({1, 2, 4, 8}, tile.warps) ||
      !llvm::is_contained({16, 32}, tile.rows) || !llvm::is_contained({16, 32, 64}, tile.keys))
    return "it takes floats, 1, 2, 4 or 8 warps, 16 or 32 rows, and 16, 32 or 64 keys";
  if (profile.tensorCores == 0)
    return "the device has no tensor cores";
  if (std::max(shape.depth, shape.width) > widestHead)
    return "the heads are too wide";
  const int64_t staged =
      tile.keys * tile.keyStride(shape) + tile.valueRows() * MmaAttentionTile::valueStride(shape);
  const int64_t held = tile.rows * (tile.depth(shape) + tile.keys + MmaAttentionTile::width(shape));
  if (tile.groupSize() > profile.maxGroupSize || !profile.hasLocalMemoryFor(staged * packBytes) ||
      forAddresses + held / warpSize + staged / tile.groupSize() > profile.registers)
    return "a tile does not fit the device's work-groups";
  return "";
}

std::optional<MmaAttentionTile> mmaAttentionTileFor(MmaInput input, const AttentionShape &shape,
                                                    const DeviceProfile &profile) {
  if (shape.queries < mmaRows)
    return std::nullopt;
  constexpr int64_t warps = 4, mostKeys = 64;
  // Twice the queries share each load of the keys, if they still fill the device.
  if (const MmaAttentionTile tall{input, warps, 2 * mmaRows, mostKeys};
      shape.heads * (shape.queries / tall.queries()) >= profile.computeUnits &&
      shape.keys >= mostKeys && obstacleTo(tall, shape, profile).empty())
    return tall;
  for (const int64_t keys : {64, 32, 16})
    if (const MmaAttentionTile tile{input, warps, mmaRows, keys};
        (keys == mmaRows || keys < 2 * shape.keys) && obstacleTo(tile, shape, profile).empty())
      return tile;
  return std::nullopt;
}

} // namespace castnn::opencl
