#include "targets/cpu/schedule/Int8Schedule.h"

#include "targets/cpu/schedule/Tasks.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace castnn {

static InstructionSet withRoomForProducts(InstructionSet isa) {
  isa.registers -= isa.int8().temporaries;
  return isa;
}

GemmSchedule scheduleInt8Rows(GemmShape shape, int64_t group, const InstructionSet &isa) {
  shape.groupDepth(group);
  shape.weightBytes = group;
  // Enough columns to pay for staging the rows, and few enough rows to stay in cache.
  constexpr int64_t leastColumns = 32;
  constexpr int64_t leastRows = 48;
  int64_t mostRows = std::max(leastRows, isa.privateCacheBytes / 2 / floatBytes / shape.depth);
  // The products of large pairs wait in memory, for a whole block.
  constexpr int64_t mostWaitingRows = 512;
  if (group != isa.int8().depth)
    mostRows = std::min(mostRows, mostWaitingRows);
  return scheduleGemm(shape, withRoomForProducts(isa), leastColumns, mostRows);
}

bool canTakeOutLargePairs(int64_t channels, const InstructionSet &isa) {
  const GemmInstruction *instruction = isa.saturatingInt8();
  return instruction && channels % instruction->depth == 0 &&
         channels >= instruction->depth * isa.lanes;
}

bool prefersSmallPairs(const GemmShape &shape, double largeShare, const InstructionSet &isa) {
  // Cycles for one row. A large step takes some branches that are not predicted.
  constexpr double perRow = 6;
  constexpr double perVectorOfSums = 0.5;
  constexpr double perSearchedVector = 2;
  constexpr double perLargeStep = 60;
  // The first row to need some weights may have to wait for them.
  bool weightsStay = shape.depth * shape.columns <= isa.privateCacheBytes;
  double perLargeVector = 2.5 + (weightsStay ? 0 : 30 / real(shape.typical().rows));
  const GemmInstruction &saturating = *isa.saturatingInt8();
  double vectors = real(ceilDiv(shape.columns, isa.lanes));
  double steps = real(shape.depth / saturating.depth);
  double apart = perRow + vectors * perVectorOfSums + steps / real(isa.lanes) * perSearchedVector +
                 2 * largeShare * steps * (perLargeStep + vectors * perLargeVector);
  double exact = real(shape.depth / isa.int8().depth) * vectors * isa.int8().cycles;
  return steps * vectors * saturating.cycles + apart < exact;
}

int64_t windowRun(const ConvShape &shape) {
  const WindowDim &along = shape.dims.back();
  return shape.inputChannels * (along.dilation == 1 ? along.window : 1);
}

GroupedDepth int8WindowDepth(const ConvShape &shape, int64_t group) {
  int64_t run = windowRun(shape);
  int64_t runs = shape.taps() * shape.inputChannels / run;
  return {runs * ceilDiv(run, group), group, /*weightBytes=*/group};
}

DirectSchedule scheduleInt8Windows(const ConvShape &shape, int64_t group,
                                   const InstructionSet &isa) {
  return scheduleDirect(shape, withRoomForProducts(isa), int8WindowDepth(shape, group));
}

Int8WinogradSchedule::Int8WinogradSchedule(const ConvShape &shape, int64_t tileRows,
                                           int64_t maxHeight, int64_t panelWidth)
    : tileRows(tileRows), tileColumns(ceilDiv(shape.dims[1].output, tile)),
      rowTasks(ceilDiv(shape.dims[0].output, tile * tileRows)), panelWidth(panelWidth),
      tiling(tilesPerTask(), maxHeight) {}

const GemmInstruction *int16Instruction(const InstructionSet &isa) {
  const auto *found = llvm::find_if(isa.instructions, [](const GemmInstruction &row) {
    return row.lhs == Element::I16 && !row.has16BitProducts;
  });
  return found == isa.instructions.end() ? nullptr : found;
}

constexpr int64_t positions = Int8WinogradSchedule::patch * Int8WinogradSchedule::patch;

static Int8WinogradSchedule winogradInRows(const ConvShape &shape, int64_t tileRows,
                                           const InstructionSet &isa) {
  // Beside the accumulators: a row of the panel, a broadcast and a product.
  int64_t panelVectors =
      std::min(isa.tileVectors, std::max<int64_t>(ceilDiv(shape.outputChannels, isa.lanes), 2));
  int64_t tallest = isa.loadsFirst
                        ? (isa.registers - panelVectors - 1) / (panelVectors + 1)
                        : std::min<int64_t>((isa.registers - panelVectors - 2) / panelVectors, 12);
  Int8WinogradSchedule schedule(shape, tileRows, tallest, panelVectors * isa.lanes);

  // Cycles to transform one vector of each kind, and the steps that starting a tile is worth.
  constexpr double perFilter = 50;
  constexpr double perInput = 100;
  constexpr double perOutput = 70;
  constexpr double overheadSteps = 3;
  int64_t panels = ceilDiv(shape.outputChannels, schedule.panelWidth);
  double tiles = real(schedule.tilesPerTask());
  double steps = real(ceilDiv(shape.inputChannels, 2));
  double vectors = real(panels * panelVectors);
  // Transformed input that leaves the private cache comes back for every panel.
  double missing = tiles * steps * positions * floatBytes / real(isa.privateCacheBytes);
  double gemmCycles = tiles * positions * (steps + overheadSteps) * int16Instruction(isa)->cycles *
                      (1 + 0.15 * std::clamp(missing - 0.4, 0.0, 2.0));
  int64_t rowTasks = shape.batch * schedule.rowTasks;
  schedule.cycles =
      real(rowTasks) * (vectors * (gemmCycles + steps * perFilter + tiles * perOutput) +
                        tiles * std::ceil(steps / real(isa.lanes)) * perInput);
  schedule.columnTasks =
      std::min(panels, evenTaskCount(ceilDiv(taskCountFor(schedule.cycles), rowTasks)));
  return schedule;
}

/// The transformed input and the accumulators that a task holds for each of its rows of tiles.
static int64_t bytesPerTileRow(const ConvShape &shape, const InstructionSet &isa) {
  int64_t steps = roundUp(ceilDiv(shape.inputChannels, 2), isa.lanes);
  return ceilDiv(shape.dims[1].output, Int8WinogradSchedule::tile) * positions *
         (steps + isa.tileVectors * isa.lanes) * floatBytes;
}

Int8WinogradSchedule scheduleInt8Winograd(const ConvShape &shape, const InstructionSet &isa) {
  constexpr int64_t mostTileRows = 16;
  int64_t most = std::min({mostTileRows, ceilDiv(shape.dims[0].output, Int8WinogradSchedule::tile),
                           isa.sharedCacheBytes / bytesPerTileRow(shape, isa)});
  Int8WinogradSchedule best = winogradInRows(shape, 1, isa);
  for (int64_t rows = 2; rows <= most; ++rows)
    if (Int8WinogradSchedule other = winogradInRows(shape, rows, isa); other.cycles < best.cycles)
      best = other;
  return best;
}

bool winogradSavesInt8Work(const ConvShape &shape, const InstructionSet &isa) {
  double direct = multiplyCycles(scheduleInt8Windows(shape, isa.int8().depth, isa).gemm, isa) *
                  isa.fmasPerCycle() * isa.int8().cycles;
  constexpr double clearlyFaster = 0.8;
  return scheduleInt8Winograd(shape, isa).cycles < clearlyFaster * direct;
}

static std::optional<std::string> whyNotStaged(int64_t elements) {
  constexpr int64_t int16Bytes = 2;
  if (elements * int16Bytes > mostExtraBytes)
    return "a task would stage more than 2^25 elements of input";
  return std::nullopt;
}

std::optional<std::string> whyNotInt8Rows(int64_t batch, int64_t rows, int64_t depth,
                                          int64_t columns, const InstructionSet &isa) {
  GemmSchedule schedule = scheduleInt8Rows({batch, 1, rows, depth, columns}, isa.int8().depth, isa);
  return whyNotStaged(schedule.maxRowsPerTask() * depth);
}

std::optional<std::string> whyNotInt8Gemm(const ConvShape &shape, const InstructionSet &isa) {
  if (std::optional<std::string> reason = whyNoSchedule(shape))
    return reason;
  if (shape.isPointwise())
    return whyNotInt8Rows(shape.groups, shape.batch * product(shape.outputSizes()),
                          shape.inputChannels, shape.outputChannels, isa);
  return whyNotStaged(product(scheduleInt8Windows(shape, isa.int8().depth, isa).slab) *
                      shape.inputChannels);
}

std::optional<std::string> whyNotInt8Winograd(const ConvShape &shape, const InstructionSet &isa) {
  if (!int16Instruction(isa))
    return "this target multiplies int8, and the transforms give int16";
  if (std::optional<std::string> reason = whyNotInt8Gemm(shape, isa))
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

std::optional<std::string> whyNotInt8Window(WindowKind kind, const ConvShape &shape,
                                            const InstructionSet &isa) {
  if (std::optional<std::string> reason = whyNoSchedule(shape))
    return reason;
  if (std::optional<std::string> reason = whyNotWindow(kind, shape, isa))
    return reason;
  if (shape.outputChannels >= isa.lanes)
    return "each group fills the vectors of a GEMM";
  constexpr int64_t mostExactTerms = (1 << 24) / (255 * 255);
  if (shape.taps() * shape.inputChannels > mostExactTerms)
    return "a float cannot hold the sum of so many terms exactly";
  if (!shape.hasConstantFilter)
    return "the filter is not a constant";
  return std::nullopt;
}

} // namespace castnn
