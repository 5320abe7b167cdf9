// The menu of tiles for tensor cores, and what each needs of a device.
#include "targets/opencl/schedule/MmaSchedule.h"

#include "compiler/support/Arithmetic.h"
#include "targets/opencl/schedule/CostModel.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

namespace castnn::opencl {

// Those that were the fastest for some layers of common networks.
constexpr MmaTile menu[] = {
    // The left operand passes through local memory.
    {128, 128, 32, 128, 32, 1, 2},
    {128, 128, 16, 128, 32, 1, 4},
    {128, 256, 32, 128, 32, 1, 2},
    {128, 96, 32, 128, 32, 1, 2},
    {128, 64, 32, 64, 32, 1, 2},
    {96, 128, 32, 96, 32, 1, 3},
    {96, 192, 32, 96, 32, 1, 3},
    {64, 256, 16, 64, 64, 1, 4},
    {64, 192, 32, 64, 32, 1, 3},
    {64, 128, 32, 64, 32, 1, 3},
    {64, 128, 16, 64, 32, 1, 4},
    {64, 64, 32, 64, 32, 1, 3},
    {64, 64, 32, 32, 32, 1, 4},
    {32, 128, 32, 32, 32, 1, 4},
    {32, 64, 128, 32, 32, 4, 2},
    // It does not: for short depths, few results, and prologues.
    {128, 32, 16, 32, 32, 1},
    {64, 32, 16, 16, 32, 1},
    {64, 96, 16, 16, 96, 1},
    {64, 128, 16, 32, 32, 1},
    {64, 256, 16, 64, 32, 1},
    {64, 32, 32, 16, 32, 2},
    {64, 32, 64, 32, 32, 4},
    {32, 256, 32, 32, 32, 1},
    {32, 64, 32, 16, 32, 1},
    {32, 64, 64, 32, 32, 4},
    {32, 64, 128, 32, 32, 4},
    {32, 32, 128, 32, 32, 8},
    {32, 32, 256, 32, 32, 8},
    {16, 128, 64, 16, 32, 2},
    {16, 64, 64, 16, 32, 4},
    {16, 64, 128, 16, 32, 4},
    {16, 32, 128, 16, 32, 8},
    {16, 32, 384, 16, 32, 8},
    // Both operands do, for warpgroups.
    {128, 192, 32, 16, 192, 1, 2, true},
    {128, 128, 32, 32, 128, 1, 2, true},
    {128, 128, 64, 16, 128, 1, 2, true},
    {128, 64, 32, 32, 64, 1, 2, true},
    {128, 64, 64, 16, 64, 1, 2, true},
    {64, 128, 32, 16, 128, 1, 2, true},
    {64, 96, 64, 16, 96, 1, 2, true},
    {64, 64, 64, 16, 64, 1, 2, true},
};

std::string MmaLayer::key() const {
  static constexpr const char *prologues[] = {"", " after a norm", " after a depthwise layer"};
  return llvm::formatv("{0}x{1}x{2}x{3} packs of {4}{5}{6}{7}", typical.batch, typical.rows,
                       typical.columns, typical.depth, nameOf(input),
                       typical.gathers ? " windows" : "", hasLeftPacks ? "" : " converted",
                       prologues[static_cast<size_t>(prologue.kind)]);
}

int64_t MmaTile::prologueStride(int64_t layerDepth) const {
  return roundUp(layerDepth, depth) + vectorLanes;
}

static int64_t stepsOf(int64_t layerDepth, int64_t depth) {
  return ceilDiv(std::clamp<int64_t>(layerDepth, 1, INT32_MAX), depth);
}

int64_t MmaTile::rightPacks(int64_t layerDepth) const {
  return inWarpgroups ? std::min(stages, stepsOf(layerDepth, depth)) * depth * columns : 0;
}

int64_t MmaTile::localPacks(const MmaLayer &layer) const {
  const int64_t packs = std::clamp<int64_t>(layer.bound.depth, 1, INT32_MAX);
  const int64_t operands =
      layer.prologue ? rows * prologueStride(packs)
                     : std::min(stages, stepsOf(packs, depth)) * stage() + rightPacks(packs);
  return std::max(operands, slices > 1 ? slices * rows * columns : 0);
}

int64_t MmaTile::registers(const MmaLayer &layer) const {
  constexpr int64_t forAddresses = 40, forWarpgroupAddresses = 32, mostRegisters = 255;
  if (inWarpgroups)
    return std::min(mostRegisters, forWarpgroupAddresses +
                                       warpRows * (warpColumns + depth) / warpSize +
                                       depth * columns / groupSize());
  const int64_t own = depth / slices;
  const int64_t left = stages || layer.prologue ? mmaDepth : 2 * own;
  const int64_t right = 2 * own;
  return std::min(mostRegisters,
                  forAddresses +
                      (warpRows * warpColumns + warpRows * left + warpColumns * right) / warpSize);
}

std::string MmaSchedule::name() const {
  const std::string staging = tile.stages ? "-ring" + std::to_string(tile.stages) : "";
  return llvm::formatv("{0}/{1}x{2}x{3}-{4}x{5}-s{6}{7}{8}", tile.inWarpgroups ? "wgmma" : "mma",
                       tile.rows, tile.columns, tile.depth, tile.warpRows, tile.warpColumns,
                       tile.slices, staging, splits > 1 ? "-split" + std::to_string(splits) : "");
}

llvm::ArrayRef<MmaTile> mmaTileMenu() { return menu; }

static llvm::StringRef obstacleToPrologue(const MmaSchedule &schedule, const MmaLayer &layer) {
  constexpr int64_t mostHeldTerms = 96;
  const MmaTile &tile = schedule.tile;
  if (tile.stages || schedule.splits > 1)
    return "a prologue fills local memory once, for the whole depth";
  if (layer.prologue.kind == Prologue::Kind::Norm &&
      layer.bound.depth > mostHeldTerms / termsPerPack(layer.input) * tile.groupSize() / tile.rows)
    return "the norm's rows would not fit the registers";
  return "";
}

llvm::StringRef obstacleTo(const MmaSchedule &schedule, const MmaLayer &layer,
                           const DeviceProfile &profile) {
  // Tensor cores round each sum towards zero, so its error grows with its length.
  constexpr int64_t longestSum = 4096 * mmaDepth;
  const MmaTile &tile = schedule.tile;
  if (profile.tensorCores == 0)
    return "the device has no tensor cores";
  if (tile.groupSize() > profile.maxGroupSize)
    return "its work-groups are too large for the device";
  if (const int64_t bytes = tile.localPacks(layer) * packBytes;
      tile.inWarpgroups ? bytes > profile.warpgroupLocalBytes : !profile.hasLocalMemoryFor(bytes))
    return "it needs more local memory than the device has";
  if (tile.registers(layer) > profile.registers)
    return "it needs more registers than the device has";
  if (const llvm::StringRef obstacle =
          obstacleToSplits(schedule.splits, tile.depth, layer.bound, profile);
      !obstacle.empty())
    return obstacle;
  if (layer.input != MmaInput::Int8 &&
      layer.bound.depth / schedule.splits / tile.slices > longestSum)
    return "its sums are too long for one accumulator";
  return layer.prologue ? obstacleToPrologue(schedule, layer) : "";
}

std::vector<MmaSchedule> rankMmaSchedules(const MmaLayer &layer, const DeviceProfile &profile) {
  std::multimap<double, MmaSchedule> byTime;
  for (const MmaTile &tile : menu)
    for (const int64_t splits : {1, 2, 4, 8, 16, 32})
      if (MmaSchedule schedule{tile, splits}; obstacleTo(schedule, layer, profile).empty()) {
        schedule.microseconds = mmaMicroseconds(schedule, layer, profile);
        byTime.emplace(schedule.microseconds, schedule);
      }
  const auto schedules = llvm::make_second_range(byTime);
  return {schedules.begin(), schedules.end()};
}

} // namespace castnn::opencl
