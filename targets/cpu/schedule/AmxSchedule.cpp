#include "targets/cpu/schedule/AmxSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

namespace castnn::cpu {

SlabAxis::SlabAxis(const WindowDim &dim, bool sharesLines)
    : sharesLines(sharesLines), stride(dim.stride), dilation(dim.dilation),
      planes(sharesLines ? std::min(dim.stride, dim.span(1)) : dim.window),
      extraLines(sharesLines ? (dim.span(1) - 1) / dim.stride : 0) {}

/// The fewest steps, and then the fewest zeros. An instruction takes four bytes at a time.
void AmxGemm::chooseSteps() {
  int64_t group = 4 / elementBytes;
  int64_t deepest = registerRowBytes / elementBytes;
  int64_t fewest = INT64_MAX;
  for (int64_t padded = channels; padded <= roundUp(channels, deepest); ++padded) {
    int64_t run = tapsPerRun * padded;
    for (int64_t depth = deepest; depth > 0; depth -= group) {
      if (run % depth == 0 && run / depth < fewest) {
        fewest = run / depth;
        paddedChannels = padded;
        stepDepth = depth;
      }
    }
  }
}

AmxGemm AmxGemm::ofRows(int64_t elementBytes, const SizeExpr &batches, const SizeExpr &rows,
                        int64_t depth, const SizeExpr &columns, int64_t boundColumns) {
  AmxGemm gemm{elementBytes, batches, rows, columns, boundColumns, depth};
  gemm.chooseSteps();
  gemm.rowStride = roundUp(gemm.paddedChannels, registerRowBytes / elementBytes);
  return gemm;
}

AmxGemm AmxGemm::ofWindows(int64_t elementBytes, const ConvShape &shape) {
  AmxGemm gemm{elementBytes,         shape.groups,         0,
               shape.outputChannels, shape.outputChannels, shape.inputChannels};
  const WindowDim &along = shape.dims.back();
  gemm.tapsPerRun = along.dilation == 1 ? along.window : 1;
  gemm.runs = shape.taps() / gemm.tapsPerRun;
  gemm.chooseSteps();
  gemm.rowStride = along.stride * gemm.paddedChannels;

  int64_t extraRows = (along.span(1) - 1) / along.stride;
  gemm.pitch = along.outputSize() + extraRows;
  gemm.halo = extraRows;
  gemm.lines = shape.positions().slice(0, 1);
  for (const WindowDim &dim : llvm::ArrayRef(shape.dims).drop_back()) {
    constexpr int64_t mostSharedDilation = 2;
    bool sharesLines = &dim + 1 == &along && dim.dilation <= mostSharedDilation;
    const SlabAxis &axis = gemm.axes.emplace_back(dim, sharesLines);
    gemm.planes *= axis.planes;
    gemm.lines = gemm.lines + Box(dim.output + axis.extraLines, dim.outputSize() + axis.extraLines);
    gemm.halo = gemm.halo + gemm.pitch * axis.extraLines;
  }
  gemm.rows = max(gemm.lines.count() * gemm.pitch - gemm.halo, 0);
  return gemm;
}

int64_t AmxGemm::planeSize(int64_t blockTiles) const {
  int64_t vector = registerRowBytes / elementBytes;
  return roundUp((blockTiles * amxTileSize + halo.max()) * rowStride, vector) + vector;
}

double AmxGemm::stagedBytes(int64_t blockTiles) const {
  return real(planes) * real(blockTiles * amxTileSize + halo.max()) *
         real(rowStride * elementBytes);
}

static int64_t typicalOf(const SizeExpr &size) { return std::max<int64_t>(size.typical(), 1); }

double amxCycles(const AmxGemm &gemm) {
  // An instruction takes 16 cycles at best, and storing its accumulators about three times that.
  constexpr double cyclesPerProduct = 20;
  constexpr double cyclesPerResult = 60;
  constexpr double stagedBytesPerCycle = 32;
  constexpr double cyclesPerGemm = 100;
  int64_t rows = typicalOf(gemm.rows);
  double registers =
      real(ceilDiv(rows, registerRows)) * real(ceilDiv(typicalOf(gemm.columns), registerRows));
  double staging = real(gemm.planes) * real(rows) * real(gemm.rowStride * gemm.elementBytes);
  return real(typicalOf(gemm.batches)) *
         (registers * (real(gemm.steps()) * cyclesPerProduct + cyclesPerResult) +
          staging / stagedBytesPerCycle + cyclesPerGemm);
}

bool weightsStayInCache(const AmxGemm &gemm, const InstructionSet &isa) {
  return gemm.strips() * gemm.stripBytes() <= isa.privateCacheBytes * 5 / 8;
}

AmxSchedule scheduleAmx(const AmxGemm &gemm, const InstructionSet &isa) {
  int64_t blockBytes = isa.privateCacheBytes / 8;
  double mostStagedBytes = real(isa.privateCacheBytes / 2);
  int64_t weightBytes = gemm.strips() * gemm.stripBytes();
  int64_t tiles = ceilDiv(typicalOf(gemm.rows), amxTileSize);
  double tileBytes = gemm.stagedBytes(1) - gemm.stagedBytes(0);

  // Each task configures the tiles, and its first and last tile overlap with no other.
  constexpr double taskLength = 3;
  double cycles = amxCycles(gemm) + real(weightBytes) / isa.sharedCacheBytesPerCycle;
  int64_t tasks = taskCountFor(cycles / taskLength);
  int64_t parts = ceilDiv(tasks, typicalOf(gemm.batches));

  // Parts of the rows each read all the weights, and parts of the columns all the rows.
  int64_t rowParts =
      ceilDiv(tiles, std::max(static_cast<int64_t>(mostStagedBytes / tileBytes), int64_t{1}));
  bool mayShareRows = weightsStayInCache(gemm, isa);
  double resultBytes = real(amxTileSize * gemm.boundColumns * gemm.resultBytes);
  if (mayShareRows && real(tiles) * (tileBytes + resultBytes) >= real(weightBytes))
    rowParts = std::max(rowParts, std::min(parts, powerOfTwoAtMost(ceilDiv(tiles, 2))));
  int64_t lines = ceilDiv(gemm.strips(), gemm.stripsPerCacheLine());
  int64_t columnParts = std::min(ceilDiv(parts, rowParts), lines);
  if (mayShareRows)
    rowParts = std::max(rowParts, std::min(parts / columnParts, tiles));
  if (gemm.rows.varies())
    rowParts = ceilDiv(gemm.tiles(), ceilDiv(tiles, rowParts));

  int64_t partStrips =
      std::min(ceilDiv(lines, columnParts) * gemm.stripsPerCacheLine(), gemm.strips());
  int64_t blocks = ceilDiv(partStrips, std::max<int64_t>(blockBytes / gemm.stripBytes(), 1));
  int64_t blockStrips = ceilDiv(partStrips, blocks);
  constexpr int64_t halfOfFirstCache = 24 << 10;
  constexpr int64_t leastPrefetchedBytes = 64 << 10;
  return {.blockStrips = blockStrips,
          .rowParts = std::max<int64_t>(rowParts, 1),
          .columnParts = columnParts,
          .tasks = std::clamp<int64_t>(gemm.batches.max() * rowParts * columnParts, 1,
                                       gemm.rows.varies() ? mostUsefulTasks : tasks),
          .prefetches = weightBytes >= leastPrefetchedBytes,
          .streams = blockStrips > 1 && blockStrips * gemm.stripBytes() > halfOfFirstCache};
}

double amxAttentionCycles(const AttentionShape &shape) {
  constexpr double cyclesPerScoreVector = 16;
  constexpr double floatsPerCycle = 16;
  return real(shape.heads) * real(shape.queries) * real(ceilDiv(shape.keys, registerRows)) *
         (real(shape.depth + shape.width) / floatsPerCycle + cyclesPerScoreVector);
}

int64_t amxAttentionRuns(const AttentionShape &shape) {
  // Packing costs about as much as one tile of rows.
  constexpr int64_t leastTiles = 4;
  int64_t wanted = ceilDiv(taskCountFor(amxAttentionCycles(shape)), shape.heads);
  return std::clamp<int64_t>(shape.queries / (leastTiles * amxTileSize), 1, wanted);
}

} // namespace castnn::cpu
