#include "targets/cpu/schedule/GemmSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

namespace castnn {

void GemmShape::setSizes(const LiveGemm &sizes) {
  bool isWhole = sizes.batch == batch && sizes.lines == lines && sizes.rows == rows &&
                 sizes.depth == depth && sizes.columns == columns;
  live = isWhole ? std::nullopt : std::optional(sizes);
}

void GemmShape::groupDepth(int64_t group) {
  depth = ceilDiv(depth, group);
  if (live)
    live->depth = ceilDiv(live->depth, group);
}

GemmShape GemmShape::typical() const {
  auto settled = [](const SizeExpr &size) { return std::max<int64_t>(size.typical(), 1); };
  LiveGemm all = sizes();
  return {settled(all.batch), settled(all.lines), settled(all.rows), depth,  columns,
          evenlySpacedRows,   weightBytes,        widensWeights,     repeats};
}

RowTiling::RowTiling(int64_t rows, int64_t maxHeight, const SizeExpr &live)
    : RowTiling(rows, maxHeight) {
  if (live == rows)
    return;
  height = std::min(maxHeight, rows);
  tallTiles = tiles;
  liveRows = live;
}

static int64_t tallestTile(int64_t vectors, const InstructionSet &isa) {
  // Beside the accumulators: a row of the panel, and one broadcast or a vector for each row.
  constexpr int64_t mostRows = 12;
  int64_t free = isa.registers - vectors;
  bool holdsEachRow = isa.fp32().byLane || isa.loadsFirst;
  return std::min(mostRows, (free - 1) / (vectors + (holdsEachRow ? 1 : 0)));
}

/// Cycles for one step of depth.
static double stepCycles(int64_t rows, int64_t vectors, const InstructionSet &isa) {
  double loads = real(vectors) + real(rows) / (isa.fp32().byLane ? real(isa.lanes) : 1);
  return std::max(
      {real(rows * vectors) / isa.fmasPerCycle(), loads / isa.loadsPerCycle, isa.fmaLatency});
}

static double stripsCycles(int64_t rows, int64_t stripVectors, int64_t columns,
                           const InstructionSet &isa) {
  int64_t vectors = ceilDiv(columns, isa.lanes);
  int64_t wholeStrips = vectors / stripVectors;
  int64_t rest = vectors % stripVectors;
  return real(wholeStrips) * stepCycles(rows, stripVectors, isa) +
         (rest ? stepCycles(rows, rest, isa) : 0);
}

static int64_t choosePanelVectors(int64_t columns, const InstructionSet &isa) {
  auto cyclesPerRow = [&](int64_t vectors) {
    int64_t rows = tallestTile(vectors, isa);
    return stripsCycles(rows, vectors, columns, isa) / real(rows);
  };
  int64_t most = std::min(ceilDiv(columns, isa.lanes), std::max<int64_t>(isa.tileVectors, 3));
  int64_t best = std::min(most, isa.tileVectors);
  constexpr double clearlyFaster = 0.98;
  for (int64_t vectors = most; vectors > 0; --vectors)
    if (cyclesPerRow(vectors) < clearlyFaster * cyclesPerRow(best))
      best = vectors;
  return best;
}

/// A tile of few rows takes several panels, to have enough independent accumulators.
static int64_t panelsPerStrip(const GemmSchedule &schedule, const InstructionSet &isa) {
  const GemmShape &shape = schedule.shape;
  int64_t vectors = schedule.panelWidth / isa.lanes;
  int64_t height = schedule.tiling.height;
  int64_t panels = 1;
  while (real(height * vectors * panels) < isa.fmaLatency * isa.fmasPerCycle() &&
         panels * schedule.panelWidth < shape.columns &&
         (height + (shape.widensWeights ? 3 : 1)) * vectors * panels * 2 <= isa.registers)
    panels *= 2;
  return panels;
}

GemmSchedule tileGemm(const GemmShape &shape, const InstructionSet &isa) {
  constexpr int64_t mostRowPointers = 7;
  GemmSchedule schedule{shape};
  int64_t vectors = choosePanelVectors(shape.columns, isa);
  schedule.panelWidth = vectors * isa.lanes;
  int64_t tallest = tallestTile(vectors, isa);
  schedule.tiling = {shape.rows,
                     shape.evenlySpacedRows ? tallest : std::min(tallest, mostRowPointers),
                     shape.sizes().rows};

  int64_t panels = panelsPerStrip(schedule, isa);
  schedule.stripWidth = panels * schedule.panelWidth;

  // Two blocks, this one and the next, share the cache with the rows.
  constexpr int64_t leastBlockWidth = 32;
  int64_t blockSize = isa.privateCacheBytes / 4 / shape.weightBytes;
  int64_t tiles = schedule.tiling.tiles * shape.lines;
  int64_t narrowest = std::min(roundUp(leastBlockWidth, schedule.stripWidth),
                               schedule.strips() * schedule.stripWidth);
  // The sums of the passes are added one by one, so accuracy limits their number.
  constexpr int64_t mostPasses = 1024;
  int64_t passDepth = std::max(blockSize / narrowest, shape.depth / mostPasses);
  schedule.maxBlockDepth = tiles == 1 ? shape.depth : std::min(shape.depth, passDepth);
  int64_t fitting = std::max<int64_t>(1, blockSize / schedule.maxBlockDepth / schedule.stripWidth);
  schedule.stripsPerBlock = ceilDiv(schedule.strips(), ceilDiv(schedule.strips(), fitting));
  schedule.prefetches = tiles > 1 && panels == 1 && shape.batch * schedule.packedSize() > blockSize;
  schedule.streams = tiles == 1 && schedule.packedBytes() > isa.privateCacheBytes;
  return schedule;
}

/// The rows that pay for fetching weights from beyond the private cache. Each task widens
/// compressed ones again, which takes more.
static int64_t rowsThatRepay(const GemmShape &shape, const InstructionSet &isa) {
  constexpr int64_t rowsOfWidenedWeights = 128;
  return shape.live && shape.widensWeights ? rowsOfWidenedWeights : 6 * isa.lanes;
}

/// Cuts the rows of one GEMM into about `count` tasks.
static void shareRows(GemmSchedule &schedule, int64_t count) {
  schedule.lineTasks = std::min(schedule.shape.lines, count);
  schedule.tileTasks = std::min(schedule.tiling.tiles, ceilDiv(count, schedule.lineTasks));
}

static void shareColumns(GemmSchedule &schedule, int64_t count) {
  count = powerOfTwoAtMost(std::min(count, schedule.strips()));
  // Narrower blocks, if there are some that divide evenly among the tasks.
  int64_t stripsPerTask = ceilDiv(schedule.strips(), count);
  schedule.stripsPerBlock = ceilDiv(stripsPerTask, ceilDiv(stripsPerTask, schedule.stripsPerBlock));
  schedule.columnTasks = std::min(count, schedule.blocks());
}

/// For a GEMM of few rows and columns: gives each strip its own tasks, with fewer rows than pay for
/// fetching its weights. A thread that runs them in turn finds those in its cache.
static void spreadThinly(GemmSchedule &schedule, int64_t count, int64_t mostColumnTasks,
                         const InstructionSet &isa) {
  if (mostColumnTasks == schedule.strips() && schedule.strips() <= count) {
    schedule.stripsPerBlock = 1;
    schedule.columnTasks = schedule.strips();
  }
  bool weightsStay =
      schedule.packedSize() * floatBytes <= schedule.columnTasks * isa.privateCacheBytes / 2;
  int64_t leastRows = weightsStay ? 2 * schedule.tiling.height : 3 * isa.lanes;
  int64_t rowTasks = std::min(count / schedule.columnTasks,
                              schedule.shape.lines * schedule.shape.rows / leastRows);
  if (rowTasks > schedule.lineTasks * schedule.tileTasks) {
    shareRows(schedule, rowTasks);
    schedule.keepsColumns = true;
  }
}

GemmSchedule scheduleGemm(const GemmShape &shape, const InstructionSet &isa, int64_t leastColumns,
                          int64_t mostRows) {
  GemmSchedule schedule = tileGemm(shape, isa);
  int64_t wanted = ceilDiv(taskCountFor(gemmCycles(schedule, isa)), shape.batch);
  int64_t rows = shape.lines * shape.rows;
  int64_t cacheFloats = isa.privateCacheBytes / floatBytes;

  // A task's rows stay in cache while the blocks pass. Weights that do not stay there too need
  // enough rows to pay for fetching them again.
  bool weightsStay = schedule.packedBytes() <= isa.privateCacheBytes / 2;
  int64_t leastRows = weightsStay ? 2 * schedule.tiling.height : rowsThatRepay(shape, isa);
  if (schedule.blocks() > 1 || schedule.maxBlockDepth < shape.depth)
    mostRows =
        std::min(mostRows, std::max(2 * leastRows, cacheFloats / 2 / schedule.maxBlockDepth));
  int64_t rowTasks = evenTaskCount(ceilDiv(rows, mostRows));
  int64_t mostColumnTasks = std::clamp<int64_t>(shape.columns / leastColumns, 1, schedule.strips());
  if (shape.live) {
    // A run of few rows can only share out its columns, which matters if the weights are large.
    shareRows(schedule, rowTasks);
    GemmSchedule typical = scheduleGemm(shape.typical(), isa, leastColumns);
    shareColumns(schedule,
                 std::min(mostColumnTasks, weightsStay ? typical.columnTasks : manyThreads));
    schedule.columnTasks = std::min({schedule.blocks(), mostColumnTasks, mostUsefulTasks});
    schedule.keepsColumns = typical.keepsColumns;
    schedule.prefetches &= !weightsStay || shape.batch > 1;
    return schedule;
  }
  bool prefersRows = weightsStay || rows > shape.columns;
  while (rowTasks < wanted && rows / (2 * rowTasks) >= leastRows &&
         (prefersRows || rowTasks * mostColumnTasks < wanted))
    rowTasks *= 2;
  shareRows(schedule, rowTasks);
  shareColumns(schedule, std::min(mostColumnTasks, ceilDiv(wanted, rowTasks)));
  schedule.keepsColumns = rows < shape.columns;
  if (int64_t enough = std::min(wanted, ceilDiv(manyThreads, shape.batch));
      schedule.tasksPerGemm() < enough)
    spreadThinly(schedule, enough, mostColumnTasks, isa);
  schedule.prefetches &= !weightsStay || shape.batch > 1 || schedule.columnTasks > 1;
  return schedule;
}

GemmTasks liveTasksOf(const GemmSchedule &schedule, const SizeExpr &batches,
                      const InstructionSet &isa) {
  const GemmShape &shape = schedule.shape;
  if (!shape.live)
    return {schedule.lineTasks, schedule.tileTasks, schedule.columnTasks};
  const LiveGemm &live = *shape.live;
  SizeExpr tiles = schedule.tiling.liveTiles();
  SizeExpr work = live.batch * live.lines * tiles * (live.depth.varies() ? live.depth : 1) *
                  (live.columns.varies() ? live.columns : 1);
  SizeExpr wanted = ceilDiv(liveTaskCount(work, multiplyCycles(schedule, isa)), max(batches, 1));

  // As in `scheduleGemm`, weights that do not stay in cache are shared out before the rows are.
  int64_t gemmsPerTask = shape.batch / std::max<int64_t>(batches.max(), 1);
  bool weightsStay = (live.batch == batches ? 1 : gemmsPerTask) * schedule.packedBytes() <=
                     isa.privateCacheBytes / 2;
  int64_t leastTiles = weightsStay ? 2 : ceilDiv(rowsThatRepay(shape, isa), schedule.tiling.height);
  SizeExpr rowTasks =
      powerOfTwoAtMost(min(live.lines * tiles / leastTiles,
                           weightsStay ? wanted : ceilDiv(wanted, schedule.columnTasks)));
  auto share = [](const SizeExpr &count, const SizeExpr &items, int64_t mostPerTask) {
    return max(clamp(count, ceilDiv(items, mostPerTask), items), 1);
  };
  GemmTasks tasks{.lines = share(rowTasks, live.lines, schedule.maxLinesPerTask())};
  tasks.tiles = share(ceilDiv(rowTasks, tasks.lines), tiles,
                      ceilDiv(schedule.tiling.tiles, schedule.tileTasks));
  SizeExpr blocks = min(ceilDiv(live.columns, schedule.blockWidth()), schedule.columnTasks);
  tasks.columns = max(min(powerOfTwoAtMost(wanted / (tasks.lines * tasks.tiles)), blocks), 1);
  return tasks;
}

GemmSchedule forSingleRow(const GemmSchedule &schedule, const InstructionSet &isa) {
  GemmSchedule thin{.shape = schedule.shape.typical(),
                    .instruction = schedule.instruction,
                    .panelWidth = schedule.panelWidth,
                    .tiling = {1, 1},
                    .stripsPerBlock = 1,
                    .maxBlockDepth = schedule.shape.depth};
  thin.shape.rows = 1;
  thin.stripWidth = panelsPerStrip(thin, isa) * thin.panelWidth;
  thin.streams = thin.packedBytes() > isa.privateCacheBytes;
  return thin;
}

std::optional<std::string> whyNotPacked(int64_t bytes, int64_t rows, int64_t columns,
                                        const InstructionSet &isa) {
  int64_t zeros = isa.lanes - columns;
  if (zeros > rows + columns && bytes / columns * zeros > mostExtraBytes)
    return "filling up the vectors of so few columns would take more than 64 MiB";
  return std::nullopt;
}

double multiplyCycles(const GemmSchedule &schedule, const InstructionSet &isa) {
  const auto &[tiles, height, tallTiles, liveRows] = schedule.tiling;
  const GemmShape &shape = schedule.shape;
  auto tileCycles = [&](int64_t rows) {
    // Starting a tile and storing it cost about as much as a few steps of depth.
    constexpr double overheadSteps = 4;
    return stripsCycles(rows, schedule.stripWidth / isa.lanes, shape.columns, isa) *
           (real(shape.depth) + overheadSteps);
  };
  return real(shape.batch) * real(shape.lines) *
         (real(tallTiles) * tileCycles(height) + real(tiles - tallTiles) * tileCycles(height - 1));
}

double weightCycles(const GemmSchedule &schedule, const InstructionSet &isa) {
  constexpr double privateCacheBytesPerCycle = 20;
  double bytes = real(schedule.shape.batch) * real(schedule.packedBytes());
  double cold = bytes / isa.memoryBytesPerCycle;
  if (bytes <= real(isa.privateCacheBytes) / 2)
    return schedule.shape.repeats ? bytes / privateCacheBytesPerCycle : cold;
  double again = bytes > real(isa.sharedCacheBytes) ? cold : bytes / isa.sharedCacheBytesPerCycle;
  return cold + again * real(schedule.lineTasks * schedule.tileTasks - 1);
}

double gemmCycles(const GemmSchedule &schedule, const InstructionSet &isa) {
  double multiplying = multiplyCycles(schedule, isa);
  double fetching = weightCycles(schedule, isa);
  constexpr double shareNotOverlapped = 0.2;
  return std::max(multiplying, fetching) + shareNotOverlapped * std::min(multiplying, fetching);
}

} // namespace castnn
