#include "compiler/select/IntegerSchedule.h"

#include "compiler/select/Tasks.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace castnn {

/// A product of words passes through a register on its way into the sum.
static InstructionSet withRoomForProducts(InstructionSet isa) {
  isa.registers -= groupOf(isa.integerDot) == 2 ? 1 : 0;
  return isa;
}

ContractionSchedule scheduleIntegerRows(int64_t batch, int64_t rows, int64_t depth, int64_t columns,
                                        int64_t group, const InstructionSet &isa) {
  ContractionShape shape{batch, 1, rows, ceilDiv(depth, group), columns};
  shape.weightBytes = group;
  // Enough columns to pay for staging the rows, and few enough rows to stay in cache.
  constexpr int64_t leastColumns = 32;
  constexpr int64_t leastRows = 48;
  int64_t mostRows = std::max(leastRows, isa.privateCacheBytes / 2 / floatBytes / shape.depth);
  // The products of large pairs wait in memory, for a whole block.
  constexpr int64_t mostWaitingRows = 512;
  if (group != groupOf(isa.integerDot))
    mostRows = std::min(mostRows, mostWaitingRows);
  return scheduleContraction(shape, withRoomForProducts(isa), leastColumns, mostRows);
}

bool prefersSmallPairs(int64_t depth, int64_t columns, int64_t zeroPoint,
                       const InstructionSet &isa) {
  // Most inputs lie just above the zero point, and enough columns must pay for the search.
  constexpr int64_t greatestZeroPoint = 24;
  constexpr int64_t leastColumns = 64;
  constexpr int64_t group = groupOf(IntegerDot::UnsignedBytes);
  return isa.integerDot == IntegerDot::Words && zeroPoint <= greatestZeroPoint &&
         columns >= leastColumns && depth % group == 0 && depth >= 2 * group * isa.lanes;
}

int64_t windowRun(const ConvShape &shape) {
  const WindowDim &along = shape.dims.back();
  return shape.inputChannels * (along.dilation == 1 ? along.window : 1);
}

DirectSchedule scheduleIntegerWindows(const ConvShape &shape, const InstructionSet &isa) {
  int64_t group = groupOf(isa.integerDot);
  int64_t run = windowRun(shape);
  int64_t runs = shape.taps() * shape.inputChannels / run;
  return scheduleDirect(shape, withRoomForProducts(isa),
                        GroupedDepth{runs * ceilDiv(run, group), group, /*weightBytes=*/group});
}

/// A multiplication and an addition, on units that also do other work.
constexpr double cyclesPerWordProduct = 0.65;
constexpr int64_t positions = IntegerWinogradSchedule::patch * IntegerWinogradSchedule::patch;

static IntegerWinogradSchedule winogradInRows(const ConvShape &shape, int64_t tileRows,
                                              const InstructionSet &isa) {
  constexpr int64_t tile = IntegerWinogradSchedule::tile;

  IntegerWinogradSchedule schedule{.tileRows = tileRows,
                                   .tileColumns = ceilDiv(shape.dims[1].output, tile),
                                   .rowTasks = ceilDiv(shape.dims[0].output, tile * tileRows),
                                   .panelWidth = isa.tileVectors * isa.lanes};
  int64_t tallest = (withRoomForProducts(isa).registers - isa.tileVectors - 1) / isa.tileVectors;
  schedule.tiling = {schedule.tilesPerTask(), tallest};

  // Cycles to transform one vector of each kind, and the steps that starting a tile is worth.
  constexpr double perFilter = 50;
  constexpr double perInput = 100;
  constexpr double perOutput = 70;
  constexpr double overheadSteps = 3;
  int64_t panels = ceilDiv(shape.outputChannels, schedule.panelWidth);
  double tiles = real(schedule.tilesPerTask());
  double steps = real(ceilDiv(shape.inputChannels, 2));
  double vectors = real(panels * isa.tileVectors);
  // Transformed input that leaves the private cache comes back for every panel.
  double missing = tiles * steps * positions * floatBytes / real(isa.privateCacheBytes);
  double products = tiles * positions * (steps + overheadSteps) * cyclesPerWordProduct *
                    (1 + 0.15 * std::clamp(missing - 0.4, 0.0, 2.0));
  int64_t rowTasks = shape.batch * schedule.rowTasks;
  schedule.cycles = real(rowTasks) * (vectors * (products + steps * perFilter + tiles * perOutput) +
                                      tiles * std::ceil(steps / real(isa.lanes)) * perInput);
  schedule.columnTasks =
      std::min(panels, evenTaskCount(ceilDiv(taskCountFor(schedule.cycles), rowTasks)));
  return schedule;
}

/// The transformed input and the sums that a task holds for each of its rows of tiles.
static int64_t bytesPerTileRow(const ConvShape &shape, const InstructionSet &isa) {
  int64_t steps = roundUp(ceilDiv(shape.inputChannels, 2), isa.lanes);
  return ceilDiv(shape.dims[1].output, IntegerWinogradSchedule::tile) * positions *
         (steps + isa.tileVectors * isa.lanes) * floatBytes;
}

IntegerWinogradSchedule scheduleIntegerWinograd(const ConvShape &shape, const InstructionSet &isa) {
  constexpr int64_t mostTileRows = 16;
  int64_t most =
      std::min({mostTileRows, ceilDiv(shape.dims[0].output, IntegerWinogradSchedule::tile),
                isa.sharedCacheBytes / bytesPerTileRow(shape, isa)});
  IntegerWinogradSchedule best = winogradInRows(shape, 1, isa);
  for (int64_t rows = 2; rows <= most; ++rows)
    if (IntegerWinogradSchedule other = winogradInRows(shape, rows, isa);
        other.cycles < best.cycles)
      best = other;
  return best;
}

bool winogradSavesIntegerWork(const ConvShape &shape, const InstructionSet &isa) {
  double direct = multiplyCycles(scheduleIntegerWindows(shape, isa).product, isa) *
                  isa.fmasPerCycle * cyclesPerWordProduct;
  constexpr double clearlyFaster = 0.8;
  return scheduleIntegerWinograd(shape, isa).cycles < clearlyFaster * direct;
}

static std::optional<std::string> whyNotStaged(int64_t elements) {
  constexpr int64_t wordBytes = 2;
  if (elements * wordBytes > mostExtraBytes)
    return "a task would stage more than 2^25 elements of input";
  return std::nullopt;
}

std::optional<std::string> whyNotIntegerRows(int64_t batch, int64_t rows, int64_t depth,
                                             int64_t columns, const InstructionSet &isa) {
  ContractionSchedule schedule =
      scheduleIntegerRows(batch, rows, depth, columns, groupOf(isa.integerDot), isa);
  return whyNotStaged(schedule.maxRowsPerTask() * depth);
}

std::optional<std::string> whyNotIntegerProduct(const ConvShape &shape, const InstructionSet &isa) {
  if (std::optional<std::string> reason = whyNoSchedule(shape))
    return reason;
  if (shape.isPointwise())
    return whyNotIntegerRows(shape.groups, shape.batch * product(shape.outputSizes()),
                             shape.inputChannels, shape.outputChannels, isa);
  return whyNotStaged(product(scheduleIntegerWindows(shape, isa).box) * shape.inputChannels);
}

std::optional<std::string> whyNotIntegerWinograd(const ConvShape &shape,
                                                 const InstructionSet &isa) {
  if (isa.integerDot != IntegerDot::Words)
    return "this target multiplies bytes, and the transforms give words";
  if (std::optional<std::string> reason = whyNotIntegerProduct(shape, isa))
    return reason;
  auto fits = [](const WindowDim &dim) {
    return dim.window == 3 && dim.stride == 1 && dim.dilation == 1;
  };
  if (shape.dims.size() != 2 || shape.groups != 1 || !llvm::all_of(shape.dims, fits))
    return "the window is not a dense 3x3 with stride 1 and one group";
  if (!shape.hasConstantFilter)
    return "the filter is not a constant";
  if (bytesPerTileRow(shape, isa) > mostExtraBytes)
    return "a row of tiles would take more than 64 MiB";
  return std::nullopt;
}

std::optional<std::string> whyNotIntegerWindow(WindowKind kind, const ConvShape &shape,
                                               const InstructionSet &isa) {
  if (std::optional<std::string> reason = whyNoSchedule(shape))
    return reason;
  if (std::optional<std::string> reason = whyNotWindow(kind, shape, isa))
    return reason;
  if (shape.outputChannels >= isa.lanes)
    return "each group fills the vectors of a product";
  constexpr int64_t mostExactTerms = (1 << 24) / (255 * 255);
  if (shape.taps() * shape.inputChannels > mostExactTerms)
    return "a float cannot hold the sum of so many terms exactly";
  if (!shape.hasConstantFilter)
    return "the filter is not a constant";
  return std::nullopt;
}

} // namespace castnn
