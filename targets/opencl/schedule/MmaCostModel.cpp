// The cost of the kernels for tensor cores.
#include "targets/opencl/schedule/CostModel.h"
#include "targets/opencl/schedule/Waves.h"

namespace castnn::opencl {
namespace {

// Fitted to the times of 6,700 kernels, of 250 layers, on NVIDIA's H200.
constexpr double launchMicroseconds = 5.5, splitMicroseconds = 4.5;
/// The part of a layer's bytes, and of its partial sums, that the last cache does not hide.
constexpr double missedShare = 0.64;
// In the cycles of a compute unit with four tensor cores.
constexpr double mmaCycles = 2.62, gatheredTermCycles = 0.273;
/// Gathers into local memory coalesce better.
constexpr double stagedGatherShare = 0.4;
constexpr double resultByteCycles = 0.031, sliceSumCycles = 0.0164;
constexpr double normTermCycles = 0.167, tapCycles = 0.0826;
// In those for which a warp's 32 packs keep local memory and the first cache busy.
constexpr double localLeftCycles = 1, globalLeftCycles = 2.9, rightCycles = 3.79, copyCycles = 4.54;
constexpr double cacheBytesPerCycle = 64;
// What a group takes when it is alone.
constexpr double memoryLatency = 815, dependentFactor = 3.28, resultFactor = 3.07;
constexpr double normTermLatency = 19.7, tapLatency = 14.8;

constexpr double schedulers = 4, warp = warpSize;

/// What one group spends on its prologue.
GroupCost prologueCost(const MmaTile &tile, const MmaLayer &layer) {
  const double terms =
      positive(tile.rows) * positive(layer.typical.depth) * positive(termsPerPack(layer.input));
  const double own = terms / positive(tile.groupSize()), taps = positive(layer.prologue.taps);
  switch (layer.prologue.kind) {
  case Prologue::Kind::None: break;
  case Prologue::Kind::Norm: return {terms * normTermCycles, own * normTermLatency};
  case Prologue::Kind::Depthwise: return {terms * taps * tapCycles, own * taps * tapLatency};
  }
  return {0, 0};
}

GroupCost warpsCost(const MmaSchedule &schedule, const MmaLayer &layer, double tensorCores) {
  const MmaTile &tile = schedule.tile;
  const GemmShape &shape = layer.typical;
  const double rows = positive(tile.rows), columns = positive(tile.columns);
  const double depth = positive(tile.depth), warps = positive(tile.groupSize()) / warp;
  const double across = positive(tile.warpsAcross()), down = positive(tile.warpsDown());
  const double liveColumns = std::min(columns, positive(shape.columns));
  const bool isStaged = tile.stages > 0, isLocal = isStaged || layer.prologue;

  // One step.
  const double gathered = shape.loadsVectors ? 0
                                             : rows * depth * positive(termsPerPack(layer.input)) *
                                                   (isStaged ? stagedGatherShare : across);
  const double issue = rows * columns * depth / (mmaRows * mmaColumns * mmaDepth) * mmaCycles *
                           schedulers / tensorCores +
                       gathered * gatheredTermCycles;
  const double loads = (across * rows * (isLocal ? localLeftCycles : globalLeftCycles) +
                        down * columns * rightCycles + (isStaged ? rows * copyCycles : 0)) *
                       depth / warp;
  const double cacheBytes =
      ((layer.prologue ? 0 : std::min(rows, positive(shape.rows))) + liveColumns) *
      std::min(depth, positive(shape.depth)) * packBytes;

  const double resultBytes = positive(schedule.splits > 1 ? accumulatorBytes : layer.resultBytes);
  const double results =
      rows * liveColumns * resultBytes * resultByteCycles +
      (tile.slices > 1 ? rows * columns * positive(tile.slices) * sliceSumCycles : 0);
  const double steps = partsOf(partsOf(positive(shape.depth), depth), positive(schedule.splits));
  const double stepAlone =
      overlapped(memoryLatency, dependentFactor * issue * partsOf(warps, schedulers) / warps);
  const GroupCost prologue = prologueCost(tile, layer);
  return {prologue.busy + steps * overlapped(issue, loads, cacheBytes / cacheBytesPerCycle) +
              results,
          prologue.alone + steps * stepAlone + results * resultFactor * schedulers / warps};
}

GroupCost warpgroupsCost(const MmaSchedule &schedule, const MmaLayer &layer) {
  // Fitted to the times of 680 kernels on an H200. Local memory is busier than the tensor cores.
  constexpr double packProductsPerCycle = 1024, packCycles = 3.32 / warp, gatheredCycles = 0.119;
  constexpr double stepLatency = 640, byteCycles = 0.0466, byteLatency = 7.31,
                   shortcutByteLatency = 1.62;
  const MmaTile &tile = schedule.tile;
  const GemmShape &shape = layer.typical;
  const double rows = positive(tile.rows), columns = positive(tile.columns);
  const double depth = positive(tile.depth);

  const double products = rows * columns * depth / packProductsPerCycle;
  const double gathered =
      shape.loadsVectors ? 0 : rows * depth * positive(termsPerPack(layer.input));
  const double staging = (rows + columns) * depth * packCycles + gathered * gatheredCycles;
  const double steps = partsOf(partsOf(positive(shape.depth), depth), positive(schedule.splits));

  const bool isSplit = schedule.splits > 1;
  const double results = rows * std::min(columns, positive(shape.columns));
  const double resultBytes = positive(isSplit ? accumulatorBytes : layer.resultBytes);
  const double resultLatency =
      resultBytes * byteLatency +
      (isSplit ? 0 : static_cast<double>(layer.shortcutBytes) * shortcutByteLatency);
  return {steps * overlapped(products, staging) + results * resultBytes * byteCycles,
          steps * (stepLatency + products) + results / positive(tile.groupSize()) * resultLatency};
}

} // namespace

double mmaMicroseconds(const MmaSchedule &schedule, const MmaLayer &layer,
                       const DeviceProfile &profile) {
  const MmaTile &tile = schedule.tile;
  const GemmShape &shape = layer.typical;
  const double batch = positive(shape.batch), splits = positive(schedule.splits);
  const double rows = positive(shape.rows), columns = positive(shape.columns);
  const double depth = positive(shape.depth);
  const double groups = batch * splits * partsOf(rows, positive(tile.rows)) *
                        partsOf(columns, positive(tile.columns));
  const GroupNeeds needs{positive(tile.groupSize()), positive(tile.registers(layer)),
                         packBytes * positive(tile.localPacks(layer))};
  const GroupCost group = tile.inWarpgroups
                              ? warpgroupsCost(schedule, layer)
                              : warpsCost(schedule, layer, positive(profile.tensorCores));
  const double waves = wavesMicroseconds(groups, group, needs, profile);

  const double results = batch * rows * columns;
  const double bytes = packBytes * batch * (leftElements(shape) + depth * columns) +
                       results * positive(layer.resultBytes + layer.shortcutBytes);
  const double adding =
      splitMicroseconds +
      memoryMicroseconds(missedShare * splits * results * accumulatorBytes, profile);
  return launchMicroseconds + overlapped(waves, memoryMicroseconds(missedShare * bytes, profile)) +
         (schedule.splits > 1 ? adding : 0);
}

double producerMicroseconds(const MmaLayer &layer, const DeviceProfile &profile) {
  // It reads and writes each pack.
  const double bytes = 2 * packBytes * positive(layer.typical.rows) * positive(layer.typical.depth);
  // The host takes longer to enqueue a small kernel than the device does to run it.
  constexpr double enqueueMicroseconds = 7;
  return std::max(enqueueMicroseconds, launchMicroseconds + memoryMicroseconds(bytes, profile));
}

} // namespace castnn::opencl
