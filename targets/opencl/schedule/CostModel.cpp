// The cost of the kernels that any device runs.
#include "targets/opencl/schedule/CostModel.h"

#include "targets/opencl/schedule/Waves.h"

namespace castnn::opencl {
namespace {

// Fitted to the times of GEMMs of many shapes on NVIDIA's H100 and H200.
constexpr double launchMicroseconds = 5.3;
// In the issue slots of one work-item, where a multiply-add takes 1.
constexpr double localLoadSlots = 3.9, localStoreSlots = 1, globalLoadSlots = 23, gatherSlots = 16;
constexpr double resultSlots = 7.3, sliceSumSlots = 2.3, untransposedPenalty = 0.11;
// In the cycles for which one warp's access keeps local memory and the first cache busy.
constexpr double localLoadCycles = 1.05, conflictCycles = 1.5, stagedCycles = 4, directCycles = 6.3;
constexpr double cacheBytesPerCycle = 46, shortRowBytes = 19;
constexpr double memoryLatency = 950, cyclesPerDependentSlot = 1.7, startCycles = 170;
/// With one buffer a group stands still from the last use of a step until the next is stored.
constexpr double refillCycles = 200;

constexpr double warp = warpSize;

GroupCost groupCost(const Tile &tile, const GemmShape &shape, double steps, double lanes) {
  const bool staged = tile.staging != Staging::None;
  const double items = positive(tile.groupSize()), depth = positive(tile.depth);
  const double rows = positive(tile.rows), columns = positive(tile.columns);
  const double itemRows = positive(tile.itemRows), itemColumns = positive(tile.itemColumns);
  const double terms = depth / positive(tile.slices), width = shape.loadsVectors ? vectorLanes : 1;

  // What one work-item does in one step.
  const double leftLoads = staged ? partsOf(rows * depth / width, items) : itemRows * terms / width;
  const double rightLoads =
      staged ? partsOf(depth * columns / vectorLanes, items) : terms * itemColumns / vectorLanes;
  const double loads = leftLoads + rightLoads;
  const double localLoads = staged ? terms * (itemRows + itemColumns) / vectorLanes : 0;
  const double leftStores = leftLoads * (tile.transposes ? width : 1);
  const double penalty = staged && !tile.transposes ? 1 + untransposedPenalty : 1;
  const double slots = itemRows * itemColumns * terms * penalty + localLoadSlots * localLoads +
                       globalLoadSlots * loads + (shape.gathers ? gatherSlots * leftLoads : 0) +
                       (staged ? localStoreSlots * (leftStores + rightLoads) : 0);

  const double conflicts = tile.transposes && width > 1 ? leftStores * std::max(1.0, depth / 8) : 0;
  const double localCycles = localLoadCycles * localLoads + conflictCycles * conflicts +
                             (staged ? stagedCycles : directCycles) * loads;
  const double cacheBytes =
      accumulatorBytes * (rows + columns) * depth + accumulatorBytes * rows * shortRowBytes;
  const double step = overlapped(slots * items / lanes, localCycles * items / warp,
                                 cacheBytes / cacheBytesPerCycle);
  const double results = itemRows * itemColumns *
                         (resultSlots / positive(tile.slices) + (tile.slices > 1) * sliceSumSlots);
  const double stepAlone = overlapped(memoryLatency, cyclesPerDependentSlot * slots) +
                           (tile.staging == Staging::Single ? refillCycles : 0);
  return {steps * step + results * items / lanes, steps * stepAlone + startCycles};
}

} // namespace

double gemmMicroseconds(const GemmSchedule &schedule, const GemmShape &shape,
                        const DeviceProfile &profile) {
  const Tile &tile = schedule.tile;
  const double batch = positive(shape.batch), splits = positive(schedule.splits);
  const double rows = positive(shape.rows), columns = positive(shape.columns);
  const double depth = positive(shape.depth), lanes = positive(profile.lanesPerUnit);

  const double steps = partsOf(partsOf(depth, positive(tile.depth)), splits);
  const GroupCost group = groupCost(tile, shape, steps, lanes);
  const double groups = batch * splits * partsOf(rows, positive(tile.rows)) *
                        partsOf(columns, positive(tile.columns));
  // Tiles whose work-items do not cooperate share groups.
  constexpr double mostFreeTiles = 256;
  GroupNeeds needs{positive(tile.groupSize()), positive(tile.registers()),
                   accumulatorBytes * positive(tile.localElements())};
  needs.most = tile.cooperates() ? needs.most : mostFreeTiles;

  const double bytes =
      accumulatorBytes * batch * (leftElements(shape) + depth * columns + rows * columns * splits);
  return launchMicroseconds + overlapped(wavesMicroseconds(groups, group, needs, profile),
                                         memoryMicroseconds(bytes, profile));
}

double streamingMicroseconds(double bytes, const DeviceProfile &profile) {
  constexpr double streamingLaunchMicroseconds = 3.5;
  return streamingLaunchMicroseconds + memoryMicroseconds(bytes, profile);
}

} // namespace castnn::opencl
