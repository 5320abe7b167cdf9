#include "targets/cpu/schedule/UnpackedGemmSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

#include <numeric>

namespace castnn {

/// The widest strip of a tile in which, besides the accumulators, `spare` registers stay free.
static int64_t widestStrip(int64_t rows, int64_t spare, const InstructionSet &isa) {
  constexpr int64_t enoughVectors = 8;
  return std::min((isa.registers - spare) / rows, enoughVectors);
}

static void tileDots(UnpackedGemmSchedule &schedule, const InstructionSet &isa) {
  const GemmShape &shape = schedule.shape;
  // Each row has a register, and so has one column at a time.
  schedule.tiling = {shape.rows, isa.registers / 8 + 1};
  int64_t height = schedule.tiling.height;
  schedule.stripWidth = powerOfTwoAtMost(widestStrip(height, height + 1, isa));
  // A strip then stays in the first cache, while the rows pass.
  constexpr int64_t deepestPass = 1024;
  schedule.blockDepth = roundUp(ceilDiv(shape.depth, ceilDiv(shape.depth, deepestPass)), isa.lanes);
}

static void tileOuterProducts(UnpackedGemmSchedule &schedule, const InstructionSet &isa) {
  const GemmShape &shape = schedule.shape;
  schedule.tiling = {shape.rows, (isa.registers - isa.tileVectors - 1) / isa.tileVectors};
  int64_t vectors = schedule.tiling.height == 1 ? widestStrip(1, 2, isa)
                                                : widestStrip(schedule.tiling.height + 1, 1, isa);
  schedule.stripWidth = std::min(vectors, ceilDiv(shape.columns, isa.lanes)) * isa.lanes;
  // Short rows of the right operand make one stream. Long ones are a stream each, of which a core
  // follows only so many; but each pass has to add to the sums in memory.
  constexpr int64_t shortRow = 256;
  schedule.keepsRows = shape.columns <= shortRow;
  int64_t deepest = shape.rows > schedule.tiling.height ? 32 : shape.rows > 2 ? 16 : 8;
  // A pass over short rows stays in the first cache.
  constexpr int64_t cachedFloats = 6 << 10;
  if (schedule.keepsRows)
    deepest = std::max(deepest, cachedFloats / shape.columns);
  constexpr int64_t deepestPass = 512;
  schedule.blockDepth = ceilDiv(shape.depth, ceilDiv(shape.depth, std::min(deepest, deepestPass)));
}

/// Columns are shared out while a block's rows stay long enough to stream, and then the depth.
static void shareWork(UnpackedGemmSchedule &schedule, const InstructionSet &isa) {
  const GemmShape &shape = schedule.shape;
  int64_t unit = std::lcm(schedule.stripWidth, isa.lanes);
  schedule.blockWidth = roundUp(shape.columns, unit);
  double cycles = real(shape.batch) * blockCycles(schedule, isa);
  int64_t wanted = ceilDiv(std::min(taskCountFor(cycles), manyThreads), shape.batch);

  constexpr int64_t longRow = 1024;
  int64_t mostSums = isa.privateCacheBytes / 4 / floatBytes;
  int64_t blocks = std::min(wanted, shape.columns / (schedule.dots ? unit : longRow));
  blocks = std::max({blocks, ceilDiv(shape.columns * shape.rows, mostSums), int64_t{1}});
  schedule.blockWidth = roundUp(ceilDiv(shape.columns, blocks), unit);

  // Each part's sums are stored and read again. And an accumulator takes only so many terms.
  constexpr int64_t leastPartDepth = 256;
  constexpr int64_t mostPasses = 2048;
  int64_t parts = std::min(wanted / schedule.blocks(), shape.depth / leastPartDepth);
  parts = powerOfTwoAtMost(std::clamp<int64_t>(parts, 1, schedule.passes()));
  schedule.depthParts = std::max(parts, ceilDiv(schedule.passes(), mostPasses));
}

std::optional<UnpackedGemmSchedule>
scheduleUnpackedGemm(const GemmShape &shape, ContiguousDims contiguous, const InstructionSet &isa) {
  constexpr int64_t mostRows = 64;
  // Summing a dot product's lanes costs as much as packing so many of its terms.
  constexpr int64_t depthPerRow = 4;
  constexpr int64_t deepest = int64_t{1} << 24;
  if (shape.rows > mostRows || shape.depth > deepest)
    return std::nullopt;
  UnpackedGemmSchedule schedule{.shape = shape};
  if (contiguous.rhsColumns && shape.columns >= isa.lanes) {
    tileOuterProducts(schedule, isa);
  } else if (contiguous.lhsDepth && contiguous.rhsDepth &&
             shape.depth >= std::max(2 * isa.lanes, depthPerRow * shape.rows)) {
    schedule.dots = true;
    tileDots(schedule, isa);
  } else {
    return std::nullopt;
  }
  shareWork(schedule, isa);
  return schedule;
}

double blockCycles(const UnpackedGemmSchedule &schedule, const InstructionSet &isa) {
  double terms = real(schedule.blockWidth) * real(schedule.shape.depth);
  return terms * std::max(real(schedule.shape.rows) / real(isa.lanes) / isa.fmasPerCycle(),
                          floatBytes / isa.sharedCacheBytesPerCycle);
}

} // namespace castnn
