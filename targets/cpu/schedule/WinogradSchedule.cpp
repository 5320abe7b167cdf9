#include "targets/cpu/schedule/WinogradSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

#include "llvm/Support/FormatVariadic.h"

namespace castnn {

std::optional<std::string> whyNotWinograd(const ConvShape &shape, WinogradVariant variant) {
  if (shape.dims.size() != 2 || shape.dims[0].window != variant.window ||
      shape.dims[1].window != variant.window)
    return llvm::formatv("the window is not {0}x{0}", variant.window).str();
  for (const WindowDim &dim : shape.dims)
    if (dim.stride != 1 || dim.dilation != 1)
      return "it is strided or dilated";
  if (shape.groups != 1)
    return "it has groups";
  if (!shape.hasConstantFilter)
    return "the filter is given at run time";
  if (std::string_view reason = whyWinogradIsInexact(shape); !reason.empty())
    return std::string(reason);
  return std::nullopt;
}

/// Each task streams all the weights of its columns. The farther away those are, the more patches
/// it takes to keep the multipliers busy meanwhile.
static int64_t patchesPerTask(int64_t weightBytes, bool hasCompressedFilter,
                              const InstructionSet &isa) {
  if (weightBytes <= isa.privateCacheBytes / 2)
    return 12;
  int64_t patches = weightBytes <= 2 * isa.privateCacheBytes ? 18
                    : weightBytes <= isa.sharedCacheBytes    ? 3 * isa.lanes + 6
                                                             : 6 * isa.lanes;
  // With so many patches to multiply, a task spends a tenth of its time on a compressed filter.
  constexpr int64_t patchesPerTransform = 48;
  return hasCompressedFilter ? std::max(patches, patchesPerTransform) : patches;
}

static void scheduleCompressedFilter(WinogradSchedule &schedule, const InstructionSet &isa) {
  GemmSchedule &gemm = schedule.gemm;
  int64_t room = isa.privateCacheBytes / 2;
  gemm.prefetches = false;
  if (gemm.shape.batch * gemm.packedBytes() <= room && gemm.columnTasks == 1) {
    schedule.filter = WinogradFilter::OncePerThread;
    return;
  }
  schedule.filter = WinogradFilter::ByBlocks;
  int64_t stripBytes = schedule.variant.points() * gemm.shape.depth * gemm.stripWidth * floatBytes;
  gemm.stripsPerBlock = std::clamp<int64_t>(room / 2 / stripBytes, 1, gemm.stripsPerBlock);
}

WinogradSchedule::WinogradSchedule(const ConvShape &shape, WinogradVariant variant)
    : variant(variant), patches(shape.positions().slice(0, 1)) {
  for (const WindowDim &dim : shape.dims)
    patches =
        patches + Box(ceilDiv(dim.output, variant.tile), ceilDiv(dim.outputSize(), variant.tile));
  GemmShape &own = gemm.shape;
  own = {variant.points() * variant.points(), 1, product(patches.shape()), shape.inputChannels,
         shape.outputChannels};
  own.setSizes({own.batch, 1, patches.count(), own.depth, own.columns});
}

WinogradSchedule scheduleWinograd(const ConvShape &shape, WinogradVariant variant,
                                  const InstructionSet &isa) {
  WinogradSchedule schedule(shape, variant);
  GemmSchedule &gemm = schedule.gemm;
  int64_t points = gemm.shape.batch;
  int64_t patches = gemm.shape.typical().rows;
  gemm = tileGemm(gemm.shape, isa);

  int64_t weightBytes = points * gemm.packedBytes();
  int64_t wanted = taskCountFor(multiplyCycles(gemm, isa));
  int64_t leastPatches = patchesPerTask(weightBytes, shape.hasCompressedFilter, isa);
  int64_t rowTasks = std::max<int64_t>(1, patches / leastPatches);
  rowTasks =
      rowTasks > manyThreads ? rowTasks / manyThreads * manyThreads : powerOfTwoAtMost(rowTasks);
  rowTasks = std::min(gemm.tiling.tiles, rowTasks);
  gemm.tileTasks = gemm.shape.live ? ceilDiv(gemm.tiling.tiles,
                                             ceilDiv(leastPatches * 3 / 2, gemm.tiling.height))
                                   : rowTasks;

  // The accumulators of one block, at all points, wait in the cache for their transform.
  constexpr int64_t leastBlockWidth = 32;
  constexpr int64_t enoughRowTasks = 8;
  int64_t bytesPerColumn = points * gemm.maxRowsPerTask() * floatBytes;
  int64_t width = std::max(leastBlockWidth, isa.privateCacheBytes / 2 / bytesPerColumn);
  int64_t columnTasks = rowTasks >= enoughRowTasks ? 1 : ceilDiv(wanted / 2, rowTasks);
  if (columnTasks > 1)
    width = std::min(width, std::max(leastBlockWidth, shape.outputChannels / columnTasks));
  int64_t strips = std::clamp<int64_t>(width / gemm.stripWidth, 1, gemm.stripsPerBlock);
  gemm.stripsPerBlock = ceilDiv(gemm.strips(), powerOfTwoAtLeast(ceilDiv(gemm.strips(), strips)));
  gemm.columnTasks = std::clamp<int64_t>(columnTasks, 1, gemm.blocks());
  gemm.keepsColumns = weightBytes > isa.sharedCacheBytes;
  if (shape.hasCompressedFilter) {
    scheduleCompressedFilter(schedule, isa);
    return schedule;
  }

  // The accumulators then go through memory, which adds little where the weights are larger still.
  schedule.sharesPoints =
      !gemm.shape.live && gemm.tasksPerGemm() < std::min(wanted, manyThreads) &&
      patches * (shape.inputChannels + shape.outputChannels) <= gemm.packedSize();
  if (schedule.sharesPoints)
    gemm = tileGemm(gemm.shape, isa);
  return schedule;
}

static double winogradGemmCycles(const WinogradSchedule &schedule, const InstructionSet &isa) {
  const GemmSchedule &gemm = schedule.gemm;
  if (schedule.filter == WinogradFilter::Stored)
    return gemmCycles(gemm, isa);
  // For each vector that is stored, a row of points loads and widens the whole window.
  int64_t window = schedule.variant.window;
  double cyclesPerVector = 1.5 + real(window * window) / real(schedule.variant.points());
  int64_t times = schedule.filter == WinogradFilter::OncePerThread ? 1 : gemm.tileTasks;
  int64_t vectors = times * gemm.shape.batch * gemm.packedSize() / isa.lanes;
  return multiplyCycles(gemm, isa) + cyclesPerVector * real(vectors);
}

double winogradCycles(const ConvShape &shape, WinogradVariant variant, const InstructionSet &isa) {
  WinogradSchedule schedule = scheduleWinograd(shape, variant, isa);
  const GemmShape &gemm = schedule.gemm.shape;
  // For one vector at one point; larger transforms take more arithmetic, and spill.
  double transformCycles = 1.5 + 0.35 * real(variant.points());
  int64_t vectors =
      ceilDiv(shape.inputChannels, isa.lanes) + ceilDiv(shape.outputChannels, isa.lanes);
  return winogradGemmCycles(schedule, isa) +
         transformCycles * real(gemm.batch * gemm.rows) * real(vectors);
}

} // namespace castnn
