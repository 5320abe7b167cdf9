#include "targets/cpu/schedule/PlanarSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace castnn {

/// What a slab may take of a typical first-level cache.
constexpr int64_t nearFloats = (24 << 10) / floatBytes;

static bool isIdentity(const WindowDim &dim) {
  return dim.window == 1 && dim.pad == 0 && dim.input == dim.output &&
         (dim.stride == 1 || dim.input == 1);
}

PlanarShape::PlanarShape(const ConvShape &layer, bool isPool) : ConvShape(layer), isPool(isPool) {
  // A window that only goes down is a dilated one along the joined lines.
  constexpr int64_t longLine = 64;
  for (; joinedDims < dims.size() && isIdentity(dims.back()); ++joinedDims) {
    WindowDim &outer = dims.rbegin()[static_cast<int64_t>(joinedDims)];
    int64_t width = dims.back().output;
    if ((outer.stride > 1 && width > 1) || (!isIdentity(outer) && width >= longLine))
      break;
    dims.back() = {outer.input * width, outer.output * width,   outer.window,
                   outer.stride,        outer.dilation * width, outer.pad * width};
    outer = {};
  }
}

SlabAxis::SlabAxis(const WindowDim &dim, int64_t outputs, int64_t alignment)
    : outputDistance(dim.stride) {
  int64_t run = (outputs - 1) * dim.stride + 1;
  bool isSplit = run < dim.dilation;
  segments = isSplit ? dim.window : 1;
  length = isSplit ? run : dim.span(outputs);
  pitch = roundUp(length, alignment);
  tapDistance = isSplit ? pitch : dim.dilation;
}

llvm::SmallVector<SlabAxis, 3> PlanarSchedule::slabAxes(const PlanarShape &shape,
                                                        int64_t lanes) const {
  llvm::SmallVector<SlabAxis, 3> axes;
  for (const WindowDim &dim : llvm::drop_end(shape.dims))
    axes.emplace_back(shape.isPool ? WindowDim() : dim, &dim == &shape.down() ? blockLines : 1);
  const WindowDim &along = shape.along();
  if (!crossesLines) {
    axes.emplace_back(along, blockVectors * lanes, lanes);
    return axes;
  }
  SlabAxis &line = axes.emplace_back(along, along.output);
  int64_t sharedPadding = std::min(along.pad, line.length - along.pad - along.input);
  line.pitch = std::max(line.length - std::max<int64_t>(sharedPadding, 0), along.output);
  return axes;
}

bool PlanarSchedule::canCrossLines(const PlanarShape &shape, int64_t lanes) const {
  const WindowDim &along = shape.along();
  return along.stride == 1 && along.dilation <= along.output &&
         blockVectors * lanes >= along.output && (shape.isPool || shape.down().stride == 1);
}

int64_t PlanarSchedule::vectorsPerBlock(const PlanarShape &shape, int64_t lanes) const {
  if (!crossesLines)
    return blockLines * blockVectors;
  return ceilDiv((blockLines - 1) * slabAxes(shape, lanes).back().pitch + shape.along().output,
                 lanes);
}

static double planeFloats(const PlanarSchedule &schedule, const PlanarShape &shape, int64_t lanes) {
  double floats = 1;
  for (const SlabAxis &axis : schedule.slabAxes(shape, lanes))
    floats *= real(axis.size());
  return floats;
}

double PlanarSchedule::scratchFloats(const PlanarShape &shape, int64_t lanes) const {
  double sums = real(blockOutputs) * real(vectorsPerBlock(shape, lanes) * lanes);
  return planeFloats(*this, shape, lanes) * real(blockInputs) +
         (crossesLines || blockInputs < shape.inputChannels ? sums : 0);
}

Shape PlanarSchedule::blockCounts(const PlanarShape &shape, int64_t lanes) const {
  Shape counts = {shape.batch, shape.groups};
  counts.append(shape.outputSizes());
  counts.end()[-2] = ceilDiv(shape.down().output, blockLines);
  counts.back() = ceilDiv(shape.along().output, blockVectors * lanes);
  counts.push_back(ceilDiv(shape.outputChannels, blockOutputs));
  return counts;
}

/// Adds up `cost` over `total`, cut into pieces of `size` and what is left.
static double sumOverPieces(int64_t total, int64_t size, llvm::function_ref<double(int64_t)> cost) {
  int64_t whole = total / size;
  return real(whole) * cost(size) + (total % size ? cost(total % size) : 0);
}

/// For all the tiles of a group over a run of so many `vectors`.
static double runCycles(const PlanarShape &shape, const PlanarSchedule &schedule, int64_t vectors,
                        const InstructionSet &isa) {
  const WindowDim &along = shape.along();
  // Most taps are not aligned, and so many of their loads cross a cache line.
  double loads = along.window == 1 ? 1 : isa.lanes < cacheLineFloats ? 1.5 : 2;
  if (along.stride > 1)
    loads = std::min(loads * real(along.stride) + 2, 2 * real(isa.lanes));
  double steps = real(shape.isPool ? along.window : shape.taps() * shape.inputChannels);
  // Short tiles overlap their neighbours, which hides some latency.
  double latency = steps > 32 ? isa.fmaLatency : isa.fmaLatency / 2;
  double passes = real(ceilDiv(shape.inputChannels, schedule.blockInputs));
  return sumOverPieces(shape.outputChannels, schedule.tileChannels, [&](int64_t channels) {
    return sumOverPieces(vectors, schedule.tileVectors, [&](int64_t n) {
      double accumulators = real(channels * n);
      double step = std::max({accumulators / isa.fmasPerCycle(), latency,
                              (real(n) * loads + real(channels)) / isa.loadsPerCycle * 1.1});
      return steps * step + passes * (12 + 2 * accumulators);
    });
  });
}

static double allTilesCycles(const PlanarShape &shape, const PlanarSchedule &schedule,
                             const InstructionSet &isa) {
  double lines = real(shape.lines() * shape.groups);
  int64_t lineVectors = ceilDiv(shape.along().output, isa.lanes);
  if (!schedule.crossesLines)
    return lines * runCycles(shape, schedule, lineVectors, isa);
  double runs =
      lines / real(shape.down().output) * real(ceilDiv(shape.down().output, schedule.blockLines));
  return runs * runCycles(shape, schedule, schedule.vectorsPerBlock(shape, isa.lanes), isa) +
         lines * real(shape.outputChannels) * (2 + 2 * real(lineVectors));
}

static double cyclesOf(const PlanarShape &shape, const PlanarSchedule &schedule,
                       const InstructionSet &isa) {
  double plane = planeFloats(schedule, shape, isa.lanes);
  bool staysNear = plane * real(schedule.blockInputs) <= nearFloats;
  double multiplying = allTilesCycles(shape, schedule, isa) * (staysNear ? 1 : 1.08);

  SlabAxis along = schedule.slabAxes(shape, isa.lanes).back();
  double linesCombined = shape.isPool ? real(shape.taps()) / real(shape.along().window) : 1;
  // Each run of the input starts a stream, which the prefetcher must find. Whole lines make one.
  bool hasWholeLines = schedule.blockVectors * isa.lanes >= shape.along().output;
  double starts = plane / real(along.pitch) * (hasWholeLines ? 8 : 50) + (hasWholeLines ? 60 : 0);
  double copying = plane / real(isa.lanes) * (1 + linesCombined * (staysNear ? 0.75 : 1)) + starts;
  double blocks = real(product(schedule.blockCounts(shape, isa.lanes)));
  double weightBytes =
      real(schedule.blockOutputs * shape.inputChannels * shape.taps() * floatBytes);
  // So does each run of the result.
  double storing = real(schedule.blockOutputs * (hasWholeLines ? 1 : schedule.blockLines)) * 40;
  return multiplying + blocks * (real(shape.inputChannels) * copying + storing +
                                 weightBytes / isa.sharedCacheBytesPerCycle / 2);
}

/// The smallest blocks, with the best tile for a run of `vectors`.
static PlanarSchedule chooseTile(const PlanarShape &shape, int64_t vectors,
                                 const InstructionSet &isa) {
  constexpr int64_t longestSide = 8;
  PlanarSchedule best;
  double least = HUGE_VAL;
  for (int64_t rows = 1; rows <= std::min(shape.outputChannels, longestSide); ++rows) {
    for (int64_t columns = 1; columns <= std::min(vectors, longestSide); ++columns) {
      // Beside the accumulators: all operands of the shorter side, and one of the longer.
      if (rows * columns + std::min(rows, columns) + (shape.along().stride > 1 ? 3 : 1) >
          isa.registers)
        break;
      PlanarSchedule tile{rows, columns, 1, columns, shape.inputChannels, rows};
      if (double cycles = runCycles(shape, tile, vectors, isa); cycles < least)
        std::tie(best, least) = std::tie(tile, cycles);
    }
  }
  best.blockInputs = 1;
  return best;
}

/// Sizes that cut `total` evenly into 1, 2, 4 and more parts, in multiples of `unit`.
static Shape evenSizes(int64_t total, int64_t unit, int64_t most) {
  Shape sizes;
  for (int64_t parts = ceilDiv(total, most); sizes.empty() || sizes.back() > unit; parts *= 2)
    sizes.push_back(std::min(total, roundUp(ceilDiv(total, parts), unit)));
  return sizes;
}

static bool fitsScratch(const PlanarShape &shape, const PlanarSchedule &schedule, int64_t lanes) {
  return schedule.scratchFloats(shape, lanes) * floatBytes <= mostExtraBytes;
}

/// The tiles, lines and columns that blocks may have.
static std::vector<PlanarSchedule> candidateAreas(const PlanarShape &shape,
                                                  const InstructionSet &isa) {
  constexpr int64_t mostLines = 64;
  int64_t lineVectors = ceilDiv(shape.along().output, isa.lanes);
  int64_t height = shape.down().output;
  std::vector<PlanarSchedule> areas;
  PlanarSchedule area = chooseTile(shape, lineVectors, isa);
  for (int64_t vectors : evenSizes(lineVectors, area.tileVectors, nearFloats / isa.lanes)) {
    for (int64_t lines : evenSizes(height, 1, mostLines)) {
      area.blockVectors = vectors;
      area.blockLines = lines;
      areas.push_back(area);
    }
  }
  area.blockVectors = lineVectors;
  area.crossesLines = true;
  constexpr int64_t longLine = 32;
  if (lineVectors > longLine || !area.canCrossLines(shape, isa.lanes))
    return areas;
  for (area.blockLines = 2; area.blockLines <= std::min(height, mostLines); ++area.blockLines) {
    if (ceilDiv(height, ceilDiv(height, area.blockLines)) != area.blockLines)
      continue;
    PlanarSchedule tile = chooseTile(shape, area.vectorsPerBlock(shape, isa.lanes), isa);
    area.tileChannels = tile.tileChannels;
    area.tileVectors = tile.tileVectors;
    areas.push_back(area);
  }
  return areas;
}

PlanarSchedule schedulePlanar(const PlanarShape &shape, const InstructionSet &isa) {
  constexpr int64_t mostOutputs = 512;
  constexpr int64_t mostTerms = 2048;
  PlanarSchedule best = chooseTile(shape, ceilDiv(shape.along().output, isa.lanes), isa);
  double wantedTasks = real(std::min(taskCountFor(allTilesCycles(shape, best, isa)), manyThreads));
  double roomyFloats = real(isa.privateCacheBytes) / 2 / floatBytes;
  double least = HUGE_VAL;
  for (PlanarSchedule schedule : candidateAreas(shape, isa)) {
    double plane = planeFloats(schedule, shape, isa.lanes);
    for (double room : {real(nearFloats), roomyFloats / 2}) {
      auto fitting = static_cast<int64_t>(
          std::max(std::min(room / plane, real(mostTerms) / real(shape.taps())), 1.0));
      schedule.blockInputs = ceilDiv(shape.inputChannels, ceilDiv(shape.inputChannels, fitting));
      for (int64_t outputs : evenSizes(shape.outputChannels, schedule.tileChannels, mostOutputs)) {
        schedule.blockOutputs = outputs;
        double blocks = real(product(schedule.blockCounts(shape, isa.lanes)));
        double cost = cyclesOf(shape, schedule, isa) *
                      std::max(1.0, schedule.scratchFloats(shape, isa.lanes) / roomyFloats) *
                      (1 + 0.03 * std::log2(std::max(1.0, wantedTasks / blocks)));
        if (cost < least && fitsScratch(shape, schedule, isa.lanes))
          std::tie(best, least) = std::tie(schedule, cost);
      }
    }
  }
  best.tasks =
      taskCountFor(product(best.blockCounts(shape, isa.lanes)), cyclesOf(shape, best, isa));
  int64_t floats = shape.lines() * shape.along().output * shape.groups *
                   (shape.inputChannels + shape.outputChannels);
  // With less work for each input, a core is waiting for memory anyway.
  best.prefetches = shape.inputChannels > 1 && shape.outputChannels * shape.taps() >= 8 &&
                    floats * floatBytes > isa.privateCacheBytes;
  return best;
}

double planarCycles(const PlanarShape &shape, const InstructionSet &isa) {
  return cyclesOf(shape, schedulePlanar(shape, isa), isa);
}

std::optional<std::string> whyNotPlanar(const ConvShape &shape, bool isPool,
                                        const InstructionSet &isa) {
  if (std::optional<std::string> reason = whyNoSchedule(shape))
    return reason;
  if (shape.varies() || shape.dims.size() < 2)
    return "planes need two or more spatial dimensions, of fixed sizes";
  if (shape.hasBf16Operands)
    return "the input holds bf16, for the dot product";
  // The sums of the slabs are added one by one, so accuracy limits their number.
  constexpr int64_t mostInputs = 4096;
  if (shape.inputChannels > mostInputs)
    return "it has too many input channels for planes";
  PlanarShape planar(shape, isPool);
  if (!fitsScratch(planar, chooseTile(planar, ceilDiv(planar.along().output, isa.lanes), isa),
                   isa.lanes))
    return "a task would copy more than 64 MiB of padded input";
  return std::nullopt;
}

double transposeCycles(int64_t elements, const InstructionSet &isa) {
  bool staysInCache = 2 * elements * floatBytes <= isa.privateCacheBytes;
  return real(elements) * (staysInCache ? 0.6 : 2);
}

} // namespace castnn
