#include "targets/cpu/schedule/WinogradSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

#include "llvm/Support/FormatVariadic.h"

namespace castnn {

std::optional<std::string> whyNotWinograd(const ConvShape &shape, WinogradVariant variant) {
  if (llvm::all_of(shape.dims, [&](const WindowDim &dim) { return dim.window < variant.window; }))
    return llvm::formatv("no side of the window has {0} taps", variant.window).str();
  WinogradAxes axes(shape, variant);
  if (!axes.across().isTransformed())
    return "it is strided";
  if (shape.groups != 1)
    return "it has groups";
  if (!shape.hasConstantFilter)
    return "the filter is given at run time";
  if (std::string_view reason = whyWinogradIsInexact(shape); !reason.empty())
    return std::string(reason);
  constexpr int64_t mostPatchBytes = 1 << 20;
  if (axes.points() * axes.pieces() * shape.inputChannels * floatBytes > mostPatchBytes)
    return "a transformed patch would take more than 1 MiB";
  return std::nullopt;
}

WinogradSchedule::WinogradSchedule(const ConvShape &shape, WinogradVariant variant)
    : axes(shape, variant), patches(shape.positions().slice(0, 1)) {
  for (const WinogradAxis &axis : axes.all())
    patches = patches + axis.patches();
  GemmShape &own = gemm.shape;
  own = {axes.points(), 1, product(patches.shape()), axes.pieces() * shape.inputChannels,
         shape.outputChannels};
  own.setSizes({own.batch, 1, patches.count(), own.depth, own.columns});
}

GemmSchedule WinogradSchedule::passGemm() const {
  GemmSchedule pass = gemm;
  pass.shape.depth = pass.maxBlockDepth = passDepth();
  if (pass.shape.live)
    pass.shape.live->depth = passDepth();
  pass.prefetches = pass.streams = false;
  return pass;
}

/// Gives each task about `leastPatches` or more, and returns how many tasks a usual run then has.
static int64_t sharePatches(GemmSchedule &gemm, int64_t leastPatches) {
  int64_t tasks = std::max<int64_t>(1, gemm.shape.typical().rows / leastPatches);
  tasks = tasks > manyThreads ? tasks / manyThreads * manyThreads : powerOfTwoAtMost(tasks);
  tasks = std::min(gemm.tiling.tiles, tasks);
  gemm.tileTasks = gemm.shape.live ? ceilDiv(gemm.tiling.tiles,
                                             ceilDiv(leastPatches * 3 / 2, gemm.tiling.height))
                                   : tasks;
  return tasks;
}

static int64_t columnTasksBeside(int64_t rowTasks, int64_t wanted) {
  constexpr int64_t enoughRowTasks = 8;
  return rowTasks >= enoughRowTasks ? 1 : ceilDiv(wanted / 2, rowTasks);
}

/// Each task streams all the weights of its columns. The farther away those are, the more patches
/// it takes to keep the multipliers busy meanwhile.
static int64_t patchesPerTask(int64_t weightBytes, const InstructionSet &isa) {
  // Narrow vectors take weights slowly enough for the shared cache.
  if (weightBytes <= (isa.lanes <= 8 ? isa.sharedCacheBytes : isa.privateCacheBytes) / 2)
    return 12;
  return weightBytes <= 2 * isa.privateCacheBytes ? 18
         : weightBytes <= isa.sharedCacheBytes    ? 3 * isa.lanes + 6
                                                  : 6 * isa.lanes;
}

static void scheduleWholeFilter(WinogradSchedule &schedule, const InstructionSet &isa) {
  GemmSchedule &gemm = schedule.gemm;
  gemm = tileGemm(gemm.shape, isa);
  const GemmShape shape = gemm.shape;
  int64_t wanted = taskCountFor(multiplyCycles(gemm, isa));
  int64_t rowTasks = sharePatches(gemm, patchesPerTask(schedule.transformedBytes(), isa));

  // The accumulators of one block, at all points, wait in the cache for their transform.
  constexpr int64_t leastBlockWidth = 32;
  int64_t bytesPerColumn = shape.batch * gemm.maxRowsPerTask() * floatBytes;
  int64_t width = std::max(leastBlockWidth, isa.privateCacheBytes / 2 / bytesPerColumn);
  bool isPerThread = schedule.filter == WinogradFilter::OncePerThread;
  int64_t columnTasks = isPerThread ? 1 : columnTasksBeside(rowTasks, wanted);
  if (columnTasks > 1)
    width = std::min(width, std::max(leastBlockWidth, shape.columns / columnTasks));
  int64_t strips = std::clamp<int64_t>(width / gemm.stripWidth, 1, gemm.stripsPerBlock);
  gemm.stripsPerBlock = ceilDiv(gemm.strips(), powerOfTwoAtLeast(ceilDiv(gemm.strips(), strips)));
  gemm.columnTasks = std::clamp<int64_t>(columnTasks, 1, gemm.blocks());
  gemm.keepsColumns = schedule.transformedBytes() > isa.sharedCacheBytes;
  gemm.prefetches &= !isPerThread;

  // The accumulators then go through memory, which adds little where the weights are larger still.
  schedule.sharesPoints = !isPerThread && !shape.live &&
                          gemm.tasksPerGemm() < std::min(wanted, manyThreads) &&
                          gemm.tasksPerGemm() < shape.batch &&
                          shape.rows * (shape.depth + shape.columns) <= gemm.packedSize();
  if (schedule.sharesPoints)
    gemm = tileGemm(shape, isa);
}

/// A block at all points must stay in the private cache, beside its accumulators and the patches
/// that pass, so it is narrow and shallow. A task's patches all share its transform.
static void scheduleFilterBlocks(WinogradSchedule &schedule, bool isCompressed,
                                 InstructionSet isa) {
  constexpr int64_t widestStrip = 32, shallowest = 32, deepest = 128;
  GemmSchedule &gemm = schedule.gemm;
  isa.tileVectors = std::min(isa.tileVectors, widestStrip / isa.lanes);
  gemm = tileGemm(gemm.shape, isa);
  gemm.prefetches = true;
  gemm.streams = false;
  int64_t wanted = taskCountFor(multiplyCycles(gemm, isa));
  // Few columns leave only the patches to share among threads.
  constexpr int64_t fewStrips = 4, patchesPerTransform = 48;
  int64_t rowTasks = sharePatches(gemm, patchesPerTransform / (gemm.strips() < fewStrips ? 2 : 1));

  // With few patches the transform counts for more than the accumulators' trips through memory.
  constexpr int64_t fewPatches = 12, depthByRows = 16;
  schedule.byRows = !isCompressed && schedule.axes.down().isTransformed() &&
                    gemm.shape.typical().rows <= fewPatches;
  int64_t area = schedule.byRows ? 0 : isa.privateCacheBytes / 4 / floatBytes / gemm.shape.batch;
  int64_t depth =
      schedule.byRows ? depthByRows : std::clamp(area / gemm.stripWidth, shallowest, deepest);
  depth = ceilDiv(schedule.channels(), ceilDiv(schedule.channels(), powerOfTwoAtMost(depth)));
  gemm.maxBlockDepth = roundUp(depth, isa.lanes);
  int64_t columnTasks = std::clamp<int64_t>(columnTasksBeside(rowTasks, wanted), 1, gemm.strips());
  gemm.stripsPerBlock = powerOfTwoAtMost(std::clamp<int64_t>(
      area / gemm.maxBlockDepth / gemm.stripWidth, 1, gemm.strips() / columnTasks));
  gemm.columnTasks = std::min(columnTasks, gemm.blocks());
}

WinogradSchedule scheduleWinograd(const ConvShape &shape, WinogradVariant variant,
                                  WinogradFilter filter, const InstructionSet &isa) {
  WinogradSchedule schedule(shape, variant);
  schedule.filter = filter;
  if (filter == WinogradFilter::ByBlocks)
    scheduleFilterBlocks(schedule, shape.hasCompressedFilter, isa);
  else
    scheduleWholeFilter(schedule, isa);
  return schedule;
}

WinogradSchedule scheduleWinograd(const ConvShape &shape, WinogradVariant variant,
                                  const InstructionSet &isa) {
  auto cyclesOf = [&](WinogradFilter filter) {
    return winogradCycles(scheduleWinograd(shape.typical(), variant, filter, isa), isa);
  };
  WinogradSchedule blocks = scheduleWinograd(shape, variant, WinogradFilter::ByBlocks, isa);
  bool isSmall = blocks.transformedBytes() <= isa.privateCacheBytes / 2;
  // A small run of a range could not pay for the whole of a larger filter.
  if (!isSmall && (shape.varies() || blocks.transformedBytes() > isa.sharedCacheBytes))
    return blocks;
  WinogradFilter filter = isSmall ? WinogradFilter::OncePerThread : WinogradFilter::OncePerRun;
  WinogradSchedule whole = scheduleWinograd(shape, variant, filter, isa);
  bool servesMoreThreads = isSmall && whole.gemm.tasksPerGemm() > blocks.gemm.tasksPerGemm();
  return servesMoreThreads || cyclesOf(filter) < cyclesOf(WinogradFilter::ByBlocks) ? whole
                                                                                    : blocks;
}

/// Of the GEMMs, with whatever brings them the transformed filter.
static double winogradGemmCycles(const WinogradSchedule &schedule, const InstructionSet &isa) {
  const GemmSchedule &gemm = schedule.gemm;
  if (schedule.filter == WinogradFilter::Stored)
    return gemmCycles(gemm, isa);

  // The stores bound the filter's transform, the more so where they miss the nearest cache.
  double cyclesPerVector = schedule.byRows ? 1.3 : 2.2;
  double bytes = real(schedule.transformedBytes());
  double transforming = cyclesPerVector * bytes / real(floatBytes * isa.lanes);
  double tapBytes =
      bytes * real(product(schedule.axes.sizes(&WinogradAxis::taps))) / real(gemm.shape.batch);
  double fetching = tapBytes / isa.memoryBytesPerCycle;
  auto overlapped = [](double one, double other) {
    constexpr double shareNotOverlapped = 0.2;
    return std::max(one, other) + shareNotOverlapped * std::min(one, other);
  };
  if (schedule.filter == WinogradFilter::ByBlocks) {
    double passes = real(gemm.shape.depth) / real(schedule.passDepth());
    return overlapped(passes * multiplyCycles(schedule.passGemm(), isa) +
                          transforming * real(gemm.tileTasks),
                      fetching);
  }
  if (schedule.filter == WinogradFilter::OncePerThread) {
    constexpr double usualThreads = 2;
    return multiplyCycles(gemm, isa) + usualThreads * transforming + fetching;
  }
  double passing = bytes / isa.sharedCacheBytesPerCycle;
  return overlapped(multiplyCycles(gemm, isa), passing * real(gemm.tileTasks)) + transforming +
         passing + fetching;
}

double winogradCycles(const WinogradSchedule &schedule, const InstructionSet &isa) {
  const GemmShape &gemm = schedule.gemm.shape;
  const WinogradAxes &axes = schedule.axes;
  // For one vector at one point; larger transforms take more arithmetic, and spill.
  double transformCycles = 1.5 + 0.175 * real(axes.down().points() + axes.across().points());
  int64_t vectors =
      axes.pieces() * ceilDiv(schedule.channels(), isa.lanes) + ceilDiv(gemm.columns, isa.lanes);
  // To find a patch's pixels, and whether it is uneven.
  double patchCycles = 40 + real(axes.pieces() * gemm.batch);
  return winogradGemmCycles(schedule, isa) +
         real(gemm.rows) * (transformCycles * real(gemm.batch * vectors) + patchCycles);
}

double winogradCycles(const ConvShape &shape, WinogradVariant variant, const InstructionSet &isa) {
  return winogradCycles(scheduleWinograd(shape, variant, isa), isa);
}

} // namespace castnn
