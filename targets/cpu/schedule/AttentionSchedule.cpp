#include "targets/cpu/schedule/AttentionSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

namespace castnn {

std::string_view obstacleToCpuAttention(const AttentionShape &shape) {
  constexpr int64_t widestHead = 512;
  if (std::max(shape.depth, shape.width) > widestHead)
    return "too few keys of such a wide head fit the cache";
  return "";
}

GemmSchedule AttentionSchedule::gemm(int64_t depth, int64_t columns,
                                     const InstructionSet &isa) const {
  GemmSchedule schedule{{.depth = depth, .columns = columns}};
  schedule.stripWidth = schedule.panelWidth = std::min(panelWidth, roundUp(columns, isa.lanes));
  schedule.tiling = tiling;
  schedule.stripsPerBlock = schedule.strips();
  schedule.maxBlockDepth = depth;
  return schedule;
}

static int64_t chooseRuns(const AttentionShape &shape, const InstructionSet &isa, double cycles,
                          bool hasBlocks) {
  // Packing costs as much as about one query for each lane.
  int64_t leastQueries = std::max<int64_t>(6 * isa.lanes, 96);
  // From block to block, the accumulators of a run's queries wait in the cache too.
  int64_t mostQueries = isa.privateCacheBytes / 4 / floatBytes / shape.width;
  constexpr int64_t enoughTasks = 24;
  int64_t runs = hasBlocks ? evenTaskCount(ceilDiv(shape.queries, mostQueries)) : 1;
  while (shape.heads * runs < std::min(taskCountFor(cycles), enoughTasks)) {
    // Idle threads cost more than packing does.
    constexpr int64_t fewTasks = 4;
    constexpr int64_t leastQueriesOfFewTasks = 24;
    if (shape.queries / (2 * runs) <
        (shape.heads * runs < fewTasks ? leastQueriesOfFewTasks : leastQueries))
      break;
    runs *= 2;
  }
  return runs;
}

double attentionCycles(const AttentionShape &shape, bool packs, const InstructionSet &isa) {
  constexpr double cyclesPerScoreVector = 10;
  constexpr double fmasPerCycleInPlace = 0.5;
  return real(shape.heads * shape.queries) * real(ceilDiv(shape.keys, isa.lanes)) *
         (real(shape.depth + shape.width) / (packs ? isa.fmasPerCycle() : fmasPerCycleInPlace) +
          cyclesPerScoreVector);
}

AttentionSchedule scheduleAttention(const AttentionShape &shape, const InstructionSet &isa) {
  constexpr int64_t fewQueries = 3;
  AttentionSchedule schedule{.panelWidth = isa.tileVectors * isa.lanes};
  schedule.packs = shape.queries > fewQueries || !shape.hasContiguousVectors;
  double cycles = attentionCycles(shape, schedule.packs, isa);
  if (!schedule.packs) {
    schedule.keysPerBlock = shape.keys;
    schedule.tiling = {shape.queries, 1};
    schedule.tasks = taskCountFor(shape.heads, cycles);
    return schedule;
  }

  GemmSchedule tile = tileGemm(
      {.rows = shape.queries, .depth = shape.depth, .columns = isa.tileVectors * isa.lanes}, isa);
  schedule.tiling = tile.tiling;
  // One block may take half of the cache, and each of several a quarter.
  int64_t fitting = isa.privateCacheBytes / 2 / floatBytes / (shape.depth + shape.width);
  int64_t blocks = shape.keys <= fitting ? 1 : ceilDiv(shape.keys, fitting / 2);
  schedule.keysPerBlock =
      std::min(shape.keys, roundUp(ceilDiv(shape.keys, blocks), schedule.panelWidth));
  schedule.runs = std::min(tile.tiling.tiles, chooseRuns(shape, isa, cycles, blocks > 1));
  schedule.tasks = taskCountFor(shape.heads * schedule.runs, cycles);
  return schedule;
}

} // namespace castnn
