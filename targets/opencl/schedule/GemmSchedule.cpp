// The menu of tiles, what each needs of a device, and what to fall back on.
#include "targets/opencl/schedule/GemmSchedule.h"

#include "llvm/Support/FormatVariadic.h"

namespace castnn::opencl {
namespace {

constexpr Staging none = Staging::None, single = Staging::Single, twice = Staging::Double;

/// Within the least that OpenCL devices with local memory offer: 64 work-items and 8 KiB.
constexpr Tile modestTile = {32, 32, 16, 4, 4, 1, single};
constexpr Tile unstagedTile = {16, 32, 4, 4, 4, 1, none};
constexpr Tile rowTile = {1, 64, 4, 1, 4, 1, none};

// What is left of several thousand tiles after timing them on layers of many shapes.
constexpr Tile menu[] = {
    // Enough results to fill the device.
    {128, 64, 8, 16, 8, 1, single, true},
    {128, 64, 8, 8, 8, 1, twice, true},
    {128, 64, 16, 8, 8, 1, single, true},
    {64, 128, 8, 8, 8, 1, twice, true},
    {64, 128, 16, 8, 8, 1, single, true},
    {128, 32, 8, 8, 8, 1, twice, true},
    {128, 32, 16, 8, 4, 2, twice, true},
    {128, 16, 16, 8, 4, 1, twice, true},
    {64, 64, 16, 8, 8, 1, single, true},
    {64, 64, 16, 8, 8, 2, single, true},
    {64, 64, 8, 8, 8, 2, twice, true},
    {64, 64, 16, 8, 4, 1, twice, true},
    {64, 64, 16, 4, 4, 1, twice, true},
    {64, 32, 8, 4, 4, 1, single, true},
    {32, 128, 16, 8, 8, 1, single, true},
    {32, 128, 16, 8, 8, 2, twice, true},
    {32, 128, 16, 8, 4, 1, twice, true},
    {32, 64, 32, 8, 8, 2, single, true},
    {32, 64, 16, 4, 4, 1, twice, true},
    {16, 128, 16, 8, 4, 2, twice, true},
    // Few results: the work-items of a group share the depth.
    {64, 16, 32, 4, 4, 2, twice},
    {32, 64, 64, 4, 8, 4, single},
    {32, 32, 32, 4, 4, 2, twice},
    {32, 32, 64, 8, 4, 8, single},
    {32, 16, 64, 4, 4, 8, twice},
    {32, 16, 128, 8, 4, 16, single},
    {16, 64, 32, 8, 4, 4, twice},
    {16, 32, 32, 4, 4, 4, twice},
    {16, 32, 64, 8, 4, 8, single},
    {16, 32, 128, 4, 4, 8, single},
    {16, 32, 128, 8, 4, 16, single},
    {16, 16, 64, 4, 4, 8, twice},
    {16, 16, 256, 4, 4, 16, single},
    {8, 32, 64, 8, 4, 16, twice},
    {8, 32, 128, 4, 4, 8, twice},
    {8, 16, 256, 4, 4, 32, single},
    // One row or a few: each weight is used once, so there is nothing to stage.
    {4, 32, 128, 4, 4, 32, none},
    {1, 128, 64, 1, 4, 8, none},
    {1, 32, 256, 1, 4, 32, none},
    {1, 16, 256, 1, 4, 64, none},
    // Small devices, and those without local memory.
    modestTile,
    {32, 32, 4, 8, 4, 1, none},
    {16, 64, 4, 4, 8, 1, none},
    unstagedTile,
    {8, 32, 4, 2, 4, 1, none},
    rowTile,
};

} // namespace

int64_t Tile::localElements() const {
  const int64_t buffers = staging == Staging::Double ? 2 : staging == Staging::Single ? 1 : 0;
  return std::max(buffers * stage(), slices > 1 ? slices * rows * columns : 0);
}

int64_t Tile::registers() const {
  constexpr int64_t forAddresses = 12;
  const int64_t accumulators = itemRows * itemColumns;
  if (staging == Staging::None)
    return forAddresses + accumulators + (itemRows + itemColumns) * (depth / slices) * 3 / 4;
  const int64_t inFlight = (rows + columns) * depth / groupSize();
  return forAddresses + accumulators * 3 / 2 + inFlight * 3 / 2 + (transposes ? 0 : 2 * itemRows);
}

std::string Tile::name() const {
  return llvm::formatv("{0}x{1}x{2}-{3}x{4}-s{5}-{6}{7}", rows, columns, depth, itemRows,
                       itemColumns, slices, nameOf(staging), transposes ? "-t" : "");
}

std::string GemmSchedule::name() const {
  return tile.name() + (splits > 1 ? "-split" + std::to_string(splits) : "");
}

llvm::ArrayRef<Tile> tileMenu() { return menu; }

Tile plainestTile() { return rowTile; }

std::vector<Tile> fallbacksOf(const Tile &best) {
  if (best == rowTile)
    return {};
  if (best.itemRows == 1 || !best.cooperates())
    return {rowTile};
  if (best == modestTile)
    return {unstagedTile};
  return {modestTile, unstagedTile};
}

llvm::StringRef obstacleTo(const GemmSchedule &schedule, const GemmShape &shape,
                           const DeviceProfile &profile) {
  const Tile &tile = schedule.tile;
  if (tile == rowTile && schedule.splits == 1)
    return "";
  constexpr int64_t mostScalarLoads = 16;
  if (tile.cooperates() && tile.groupSize() > profile.maxGroupSize)
    return "its work-groups are too large for the device";
  if (tile.cooperates() && !profile.hasLocalMemoryFor(tile.localBytes()))
    return "it needs more local memory than the device has";
  if (tile.registers() > profile.registers)
    return "it needs more registers than the device has";
  if (!shape.loadsVectors && tile.staging != Staging::None &&
      (tile.rows * tile.depth > mostScalarLoads * tile.groupSize() ||
       tile.depth > tile.groupSize()))
    return "without vector loads, a work-item would load too many values in each step";
  return obstacleToSplits(schedule.splits, tile.depth, shape, profile);
}

llvm::StringRef obstacleToSplits(int64_t splits, int64_t stepDepth, const GemmShape &shape,
                                 const DeviceProfile &profile) {
  constexpr int64_t leastTermsPerSplit = 64, mostPartialBytes = 64 << 20;
  if (splits == 1)
    return "";
  if (splits < 1 || shape.depth / splits < std::max(stepDepth, leastTermsPerSplit))
    return "the depth is too short to split so often";
  const double partialBytes = accumulatorBytes * double(splits) * double(shape.batch) *
                              double(shape.rows) * (double(shape.columns) + vectorLanes);
  if (partialBytes > double(std::min(profile.maxBufferBytes, mostPartialBytes)))
    return "the partial sums would take too much memory";
  return "";
}

} // namespace castnn::opencl
