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
  axes.emplace_back(shape.along(), blockVectors * lanes, lanes);
  return axes;
}

static double planeFloats(const PlanarSchedule &schedule, const PlanarShape &shape, int64_t lanes) {
  double floats = 1;
  for (const SlabAxis &axis : schedule.slabAxes(shape, lanes))
    floats *= real(axis.size());
  return floats;
}

double PlanarSchedule::scratchFloats(const PlanarShape &shape, int64_t lanes) const {
  double sums = real(blockOutputs) * real(blockLines) * real(blockVectors * lanes);
  return planeFloats(*this, shape, lanes) * real(blockInputs) +
         (blockInputs < shape.inputChannels ? sums : 0);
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

/// For all the tiles of one line of a group.
static double lineCycles(const PlanarShape &shape, const PlanarSchedule &schedule,
                         const InstructionSet &isa) {
  const WindowDim &along = shape.along();
  // Most taps are not aligned, and so many of their loads cross a cache line.
  double loads = along.window == 1 ? 1 : isa.lanes < cacheLineFloats ? 1.5 : 2;
  if (along.stride > 1)
    loads = along.stride > mostShuffledStride
                ? 2 * real(isa.lanes)
                : loads * real(along.stride) + 3 * real(along.stride - 1);
  double steps = real(shape.isPool ? along.window : shape.taps() * shape.inputChannels);
  // Short tiles overlap their neighbours, which hides some latency.
  double latency = steps > 32 ? isa.fmaLatency : isa.fmaLatency / 2;
  double passes = real(ceilDiv(shape.inputChannels, schedule.blockInputs));
  return sumOverPieces(shape.outputChannels, schedule.tileChannels, [&](int64_t channels) {
    return sumOverPieces(ceilDiv(along.output, isa.lanes), schedule.tileVectors, [&](int64_t n) {
      double accumulators = real(channels * n);
      double step = std::max({accumulators / isa.fmasPerCycle(), latency,
                              (real(n) * loads + real(channels)) / isa.loadsPerCycle * 1.1});
      return steps * step + passes * (8 + 1.5 * accumulators);
    });
  });
}

static double cyclesOf(const PlanarShape &shape, const PlanarSchedule &schedule,
                       const InstructionSet &isa) {
  double plane = planeFloats(schedule, shape, isa.lanes);
  bool staysNear = plane * real(schedule.blockInputs) <= nearFloats;
  double multiplying = real(shape.lines() * shape.groups) * lineCycles(shape, schedule, isa) *
                       (staysNear ? 1.05 : 1.2);

  SlabAxis along = schedule.slabAxes(shape, isa.lanes).back();
  double linesCombined = shape.isPool ? real(shape.taps()) / real(shape.along().window) : 1;
  // Each run of the input starts a stream, which the prefetcher must find. Whole lines make one.
  bool hasWholeLines = schedule.blockVectors * isa.lanes >= shape.along().output;
  double starts = plane / real(along.pitch) * (hasWholeLines ? 8 : 100) + (hasWholeLines ? 60 : 0);
  double copying = plane / real(isa.lanes) * (1 + linesCombined * (staysNear ? 0.75 : 1)) + starts;
  double blocks = real(product(schedule.blockCounts(shape, isa.lanes)));
  double weightBytes =
      real(schedule.blockOutputs * shape.inputChannels * shape.taps() * floatBytes);
  // So does each run of the result.
  double storing = real(schedule.blockOutputs * (hasWholeLines ? 1 : schedule.blockLines)) * 40;
  return multiplying + blocks * (real(shape.inputChannels) * copying + storing +
                                 weightBytes / isa.sharedCacheBytesPerCycle / 2);
}

static PlanarSchedule chooseTile(const PlanarShape &shape, const InstructionSet &isa) {
  constexpr int64_t longestSide = 8;
  int64_t lineVectors = ceilDiv(shape.along().output, isa.lanes);
  PlanarSchedule best{.blockInputs = shape.inputChannels};
  PlanarSchedule tile = best;
  for (tile.tileChannels = 1; tile.tileChannels <= std::min(shape.outputChannels, longestSide);
       ++tile.tileChannels) {
    for (tile.tileVectors = 1; tile.tileVectors <= std::min(lineVectors, longestSide);
         ++tile.tileVectors) {
      // Beside the accumulators: all operands of the shorter side, and one of the longer.
      int64_t registers = tile.tileChannels * tile.tileVectors +
                          std::min(tile.tileChannels, tile.tileVectors) +
                          (shape.along().stride > 1 ? 3 : 1);
      if (registers <= isa.registers && lineCycles(shape, tile, isa) < lineCycles(shape, best, isa))
        best = tile;
    }
  }
  return best;
}

/// Sizes that cut `total` evenly into 1, 2, 4 and more parts, in multiples of `unit`.
static Shape evenSizes(int64_t total, int64_t unit, int64_t most) {
  Shape sizes;
  for (int64_t parts = ceilDiv(total, most); sizes.empty() || sizes.back() > unit; parts *= 2)
    sizes.push_back(std::min(total, roundUp(ceilDiv(total, parts), unit)));
  return sizes;
}

PlanarSchedule schedulePlanar(const PlanarShape &shape, const InstructionSet &isa) {
  PlanarSchedule schedule = chooseTile(shape, isa);
  double work = real(shape.lines() * shape.groups) * lineCycles(shape, schedule, isa);
  double wantedTasks = real(std::min(taskCountFor(work), manyThreads));
  double roomyFloats = real(isa.privateCacheBytes) / 2 / floatBytes;
  PlanarSchedule best = schedule;
  double least = HUGE_VAL;
  auto consider = [&] {
    double blocks = real(product(schedule.blockCounts(shape, isa.lanes)));
    double cost = cyclesOf(shape, schedule, isa) *
                  std::max(1.0, schedule.scratchFloats(shape, isa.lanes) / roomyFloats) *
                  (1 + 0.05 * std::log2(std::max(1.0, wantedTasks / blocks)));
    if (cost < least)
      std::tie(best, least) = std::tie(schedule, cost);
  };
  constexpr int64_t mostLines = 64;
  constexpr int64_t mostOutputs = 512;
  constexpr int64_t mostTerms = 2048;
  int64_t lineVectors = ceilDiv(shape.along().output, isa.lanes);
  for (int64_t vectors : evenSizes(lineVectors, schedule.tileVectors, nearFloats / isa.lanes)) {
    for (int64_t lines : evenSizes(shape.down().output, 1, mostLines)) {
      schedule.blockVectors = vectors;
      schedule.blockLines = lines;
      double plane = planeFloats(schedule, shape, isa.lanes);
      for (double room : {real(nearFloats), roomyFloats / 2}) {
        double fitting = std::min(room / plane, real(mostTerms) / real(shape.taps()));
        int64_t passes =
            ceilDiv(shape.inputChannels, std::max<int64_t>(std::llround(std::floor(fitting)), 1));
        schedule.blockInputs = ceilDiv(shape.inputChannels, passes);
        for (int64_t outputs :
             evenSizes(shape.outputChannels, schedule.tileChannels, mostOutputs)) {
          schedule.blockOutputs = outputs;
          consider();
        }
      }
    }
  }
  best.tasks =
      taskCountFor(product(best.blockCounts(shape, isa.lanes)), cyclesOf(shape, best, isa));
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
  if (schedulePlanar(planar, isa).scratchFloats(planar, isa.lanes) * floatBytes > mostExtraBytes)
    return "a task would copy more than 64 MiB of padded input";
  return std::nullopt;
}

double transposeCycles(int64_t elements, const InstructionSet &isa) {
  bool staysInCache = 2 * elements * floatBytes <= isa.privateCacheBytes;
  return real(elements) * (staysInCache ? 0.5 : 0.9);
}

} // namespace castnn
