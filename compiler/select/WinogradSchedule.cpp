#include "compiler/select/WinogradSchedule.h"

#include "compiler/select/Tasks.h"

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
static int64_t patchesPerTask(int64_t weightBytes, bool hasNarrowFilter,
                              const InstructionSet &isa) {
  if (weightBytes <= isa.privateCacheBytes / 2)
    return 12;
  int64_t patches = weightBytes <= 2 * isa.privateCacheBytes ? 18
                    : weightBytes <= isa.sharedCacheBytes    ? 3 * isa.lanes + 6
                                                             : 6 * isa.lanes;
  // With so many patches to multiply, a task spends a tenth of its time on a narrow filter.
  constexpr int64_t patchesPerTransform = 48;
  return hasNarrowFilter ? std::max(patches, patchesPerTransform) : patches;
}

static void scheduleNarrowFilter(WinogradSchedule &schedule, const InstructionSet &isa) {
  ContractionSchedule &product = schedule.product;
  int64_t room = isa.privateCacheBytes / 2;
  product.prefetches = false;
  if (product.shape.batch * product.packedBytes() <= room && product.columnTasks == 1) {
    schedule.filter = WinogradFilter::OncePerThread;
    return;
  }
  schedule.filter = WinogradFilter::ByRowsOfPoints;
  int64_t stripBytes =
      schedule.variant.points() * product.shape.depth * product.stripWidth * floatBytes;
  product.stripsPerBlock = std::clamp<int64_t>(room / 2 / stripBytes, 1, product.stripsPerBlock);
}

WinogradSchedule scheduleWinograd(const ConvShape &shape, WinogradVariant variant,
                                  const InstructionSet &isa) {
  WinogradSchedule schedule{variant, ceilDiv(shape.dims[0].output, variant.tile),
                            ceilDiv(shape.dims[1].output, variant.tile)};
  int64_t points = variant.points() * variant.points();
  int64_t patches = shape.batch * schedule.patchRows * schedule.patchColumns;
  ContractionSchedule &product = schedule.product;
  product = tileContraction({points, 1, patches, shape.inputChannels, shape.outputChannels}, isa);

  int64_t weightBytes = points * product.packedBytes();
  int64_t wanted = taskCountFor(multiplyCycles(product, isa));
  int64_t rowTasks =
      std::max<int64_t>(1, patches / patchesPerTask(weightBytes, shape.hasNarrowFilter, isa));
  rowTasks =
      rowTasks > manyThreads ? rowTasks / manyThreads * manyThreads : powerOfTwoAtMost(rowTasks);
  product.tileTasks = std::min(product.tiling.tiles, rowTasks);

  // The sums of one block, at all points, wait in the cache for their transform.
  constexpr int64_t leastBlockWidth = 32;
  constexpr int64_t enoughRowTasks = 8;
  int64_t sumBytes = points * product.maxRowsPerTask() * floatBytes;
  int64_t width = std::max(leastBlockWidth, isa.privateCacheBytes / 2 / sumBytes);
  int64_t columnTasks =
      product.tileTasks >= enoughRowTasks ? 1 : ceilDiv(wanted / 2, product.tileTasks);
  if (columnTasks > 1)
    width = std::min(width, std::max(leastBlockWidth, shape.outputChannels / columnTasks));
  int64_t strips = std::clamp<int64_t>(width / product.stripWidth, 1, product.stripsPerBlock);
  product.stripsPerBlock =
      ceilDiv(product.strips(), powerOfTwoAtLeast(ceilDiv(product.strips(), strips)));
  product.columnTasks = std::clamp<int64_t>(columnTasks, 1, product.blocks());
  product.keepsColumns = weightBytes > isa.sharedCacheBytes;
  if (shape.hasNarrowFilter) {
    scheduleNarrowFilter(schedule, isa);
    return schedule;
  }

  // The sums then go through memory, which adds little where the weights are larger still.
  schedule.sharesPoints =
      product.tasksPerProduct() < std::min(wanted, manyThreads) &&
      patches * (shape.inputChannels + shape.outputChannels) <= product.packedSize();
  if (schedule.sharesPoints)
    product = tileContraction(product.shape, isa);
  return schedule;
}

static double productCycles(const WinogradSchedule &schedule, const InstructionSet &isa) {
  const ContractionSchedule &product = schedule.product;
  if (schedule.filter == WinogradFilter::Stored)
    return contractionCycles(product, isa);
  // For each vector that is stored, a row of points loads and widens the whole window.
  int64_t window = schedule.variant.window;
  double cyclesPerVector = 1.5 + real(window * window) / real(schedule.variant.points());
  int64_t times = schedule.filter == WinogradFilter::OncePerThread ? 1 : product.tileTasks;
  int64_t vectors = times * product.shape.batch * product.packedSize() / isa.lanes;
  return multiplyCycles(product, isa) + cyclesPerVector * real(vectors);
}

double winogradCycles(const ConvShape &shape, WinogradVariant variant, const InstructionSet &isa) {
  WinogradSchedule schedule = scheduleWinograd(shape, variant, isa);
  const ContractionShape &product = schedule.product.shape;
  // For one vector at one point; larger transforms take more arithmetic, and spill.
  double transformCycles = 1.5 + 0.35 * real(variant.points());
  int64_t vectors =
      ceilDiv(shape.inputChannels, isa.lanes) + ceilDiv(shape.outputChannels, isa.lanes);
  return productCycles(schedule, isa) +
         transformCycles * real(product.batch * product.rows) * real(vectors);
}

} // namespace castnn
