#include "targets/cpu/schedule/DirectSchedule.h"

#include "compiler/support/Counts.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace castnn {

Box positionsOf(const ConvShape &shape, size_t rowDims, bool isStaged) {
  Box positions = shape.positions();
  return isStaged && rowDims > 1 ? positions.dropBack(1) + Box(shape.dims.back().output)
                                 : positions;
}

GemmShape implicitGemmShape(const ConvShape &shape, size_t outerDims, size_t rowDims,
                            const std::optional<GroupedDepth> &grouped) {
  Shape sizes = shape.outputSizes();
  sizes.insert(sizes.begin(), shape.batch);
  llvm::ArrayRef<int64_t> positions = sizes;
  bool isDense = llvm::all_of(shape.dims, [](const WindowDim &dim) {
    return dim.window == 1 && dim.stride == 1 && dim.input == dim.output;
  });
  GemmShape gemm{product(positions.take_front(outerDims)) * shape.groups,
                 product(positions.drop_front(outerDims).drop_back(rowDims)),
                 product(positions.take_back(rowDims)),
                 grouped ? grouped->steps
                         : shape.taps() * shape.inputChannels / shape.channelsPerStep(),
                 shape.outputChannels,
                 /*evenlySpacedRows=*/rowDims == 1 || isDense,
                 grouped ? grouped->weightBytes : floatBytes};
  Box live = positionsOf(shape, rowDims, shape.readsPadding() || grouped);
  auto firstRow = live.rank() - static_cast<int64_t>(rowDims);
  gemm.evenlySpacedRows &= live.slice(firstRow, live.rank()).isPrefix();
  gemm.setSizes({live.slice(0, static_cast<int64_t>(outerDims)).count() * shape.groups,
                 live.slice(static_cast<int64_t>(outerDims), firstRow).count(),
                 live.slice(firstRow, live.rank()).count(), gemm.depth, gemm.columns});
  return gemm;
}

size_t innerDimsOf(const ConvShape &shape, bool isStaged) {
  return isStaged ? std::min<size_t>(2, shape.dims.size()) : shape.dims.size() + 1;
}

Shape slabOf(const ConvShape &shape, const DirectSchedule &schedule) {
  Shape outputs(shape.dims.size(), 1);
  int64_t rows = schedule.gemm.maxRowsPerTask();
  if (schedule.rowDims == 2) {
    int64_t width = shape.dims.back().output;
    outputs.back() = width;
    outputs.end()[-2] = std::min(shape.dims.end()[-2].output, ceilDiv(rows - 1, width) + 1);
  } else {
    outputs.back() = rows;
    if (outputs.size() > 1)
      outputs.end()[-2] = schedule.gemm.maxLinesPerTask();
  }
  Shape slab;
  for (auto [dim, count] : llvm::zip_equal(shape.dims, outputs))
    slab.push_back(dim.span(count));
  return slab;
}

/// A task copies all the lines between a dilated window's taps, so tasks of few lines would spend
/// much of their time on that.
static void joinTasksOfDilatedLines(const ConvShape &shape, DirectSchedule &schedule,
                                    int64_t mostRows, const InstructionSet &isa) {
  constexpr int64_t leastTasks = 8;
  constexpr double bytesPerCycle = 32, mostShare = 0.05;
  if (schedule.rowDims > 1 || shape.dims.size() < 2 || shape.dims.end()[-2].dilation == 1)
    return;
  GemmSchedule &gemm = schedule.gemm;
  auto copiesMuch = [&] {
    double tasks =
        real(gemm.shape.batch) * real(gemm.lineTasks * gemm.tileTasks * gemm.columnTasks);
    double bytes = tasks * real(product(slabOf(shape, schedule))) * real(shape.inputChannels);
    return bytes / bytesPerCycle > mostShare * multiplyCycles(gemm, isa);
  };
  while (gemm.lineTasks >= 2 * leastTasks && copiesMuch() &&
         2 * gemm.maxLinesPerTask() * gemm.maxRowsPerTask() <= mostRows)
    gemm.lineTasks /= 2;
}

DirectSchedule scheduleDirect(const ConvShape &shape, const InstructionSet &isa,
                              const std::optional<GroupedDepth> &grouped) {
  bool isStaged = shape.readsPadding() || grouped;
  size_t positionDims = shape.dims.size() + 1;
  size_t innerDims = innerDimsOf(shape, isStaged);
  DirectSchedule schedule;
  schedule.outerDims = positionDims - innerDims;

  // Tiles that run on into the next line waste no registers, but must work out each row's address.
  GemmShape lined = implicitGemmShape(shape, schedule.outerDims, 1, grouped);
  GemmShape flat = implicitGemmShape(shape, schedule.outerDims, innerDims, grouped);
  constexpr double addressSteps = 6;
  double addressing = flat.evenlySpacedRows ? 1 : 1.03 + addressSteps / real(flat.depth);
  bool isFlat = multiplyCycles(tileGemm(flat, isa), isa) * addressing <=
                multiplyCycles(tileGemm(lined, isa), isa);
  if (const WindowDim &along = shape.dims.back(); along.liveOutput) {
    // The last tile of a line wastes rows, most of all in small runs. Without lines, a division
    // finds each row's address.
    GemmSchedule tiled = tileGemm(lined, isa);
    constexpr double divisionSteps = 20;
    double shortLine = std::sqrt(std::max(real(along.liveOutput->min()), 1.0) *
                                 std::max(real(along.liveOutput->typical()), 1.0));
    double wasted = real(tiled.tiling.height) / 4 / shortLine;
    isFlat = !isStaged && 0.03 + divisionSteps / real(flat.depth * tiled.stripsPerBlock) < wasted;
  } else if (shape.varies()) {
    ConvShape typical = shape.typical();
    isFlat = scheduleDirect(typical, isa, grouped).rowDims > 1;
  }
  schedule.rowDims = isFlat ? innerDims : 1;
  if (!isStaged) {
    schedule.gemm = scheduleGemm(isFlat ? flat : lined, isa);
    return schedule;
  }

  // Each task copies its slab anew, which enough columns must pay for; and the slab stays in cache.
  constexpr int64_t leastColumns = 64;
  constexpr int64_t leastRows = 96;
  int64_t floatsPerRow = ceilDiv(shape.inputChannels, grouped ? grouped->group : 1);
  for (const WindowDim &dim : shape.dims)
    floatsPerRow *= dim.stride;
  int64_t mostRows = std::max(leastRows, isa.privateCacheBytes / 2 / floatBytes / floatsPerRow);
  schedule.gemm = scheduleGemm(isFlat ? flat : lined, isa, leastColumns, mostRows);
  if (grouped)
    joinTasksOfDilatedLines(shape, schedule, mostRows, isa);
  schedule.slab = slabOf(shape, schedule);
  return schedule;
}

DirectSchedule scheduleDirectByLines(const ConvShape &shape, const InstructionSet &isa) {
  DirectSchedule schedule{tileGemm(implicitGemmShape(shape, 1, 1), isa), 1, 1};
  schedule.gemm.lineTasks = schedule.gemm.shape.lines;
  schedule.gemm.prefetches = false;
  if (shape.readsPadding())
    schedule.slab = slabOf(shape, schedule);
  return schedule;
}

DirectSchedule scheduleDirectByImages(const ConvShape &shape, const InstructionSet &isa) {
  return {tileGemm(implicitGemmShape(shape, 1, 2), isa), 1, 2};
}

double directCycles(const ConvShape &shape, const InstructionSet &isa) {
  DirectSchedule schedule = scheduleDirect(shape, isa);
  const GemmSchedule &tasks = schedule.gemm;
  double cycles = gemmCycles(tasks, isa);
  if (schedule.slab.empty())
    return cycles;
  constexpr double cyclesPerVector = 2;
  return cycles + cyclesPerVector * real(tasks.shape.batch) *
                      real(tasks.lineTasks * tasks.tileTasks * tasks.columnTasks) *
                      real(ceilDiv(product(schedule.slab) * shape.inputChannels, isa.lanes));
}

} // namespace castnn
