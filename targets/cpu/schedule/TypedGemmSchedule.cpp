#include "targets/cpu/schedule/TypedGemmSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

namespace castnn::cpu {

bool prefersDotProducts(const TypedGemmShape &shape) {
  return shape.columns == 1 ||
         (shape.rows == 1 && !shape.hasConstantRhs && !shape.hasContiguousRhs);
}

/// The size of the fewest equal parts of `total`, none above `most`.
static int64_t evenPart(int64_t total, int64_t most) {
  return ceilDiv(total, ceilDiv(total, std::max<int64_t>(most, 1)));
}

TypedGemmSchedule scheduleTypedGemm(const TypedGemmShape &shape, const InstructionSet &isa) {
  using enum TypedGemmSchedule::Panels;
  // A product of int64 takes several instructions, and registers for them.
  int64_t spare = shape.isFloat || shape.elementBytes == floatBytes ? 2 : 6;
  int64_t mostRows = std::min<int64_t>(6, (isa.registers - spare) / isa.tileVectors - 1);
  int64_t tileRows = evenPart(shape.rows, mostRows);
  // A tile of few rows is wider, so that its accumulators still hide their latency.
  constexpr int64_t leastAccumulators = 8;
  int64_t registers = std::max(isa.tileVectors, leastAccumulators / tileRows);
  int64_t stripWidth = isa.lanes * evenPart(ceilDiv(shape.columns, isa.lanes),
                                            registers / shape.registersPerVector());
  int64_t tiles = ceilDiv(shape.rows, tileRows);
  int64_t strips = ceilDiv(shape.columns, stripWidth);

  bool padsLittle = (strips * stripWidth - shape.columns) * 8 <= shape.columns;
  TypedGemmSchedule::Panels panels = shape.hasConstantRhs && padsLittle     ? Stored
                                     : shape.hasContiguousRhs && tiles <= 2 ? InPlace
                                                                            : PackedByTask;
  // In place, each step of a block is a stream of its own for the CPU to prefetch.
  constexpr int64_t mostStreams = 8;
  constexpr int64_t mostTerms = 4096;
  constexpr int64_t usualDepth = 256;
  int64_t mostDepth = usualDepth;
  if (panels == InPlace && strips > 1)
    mostDepth = mostStreams;
  else if (panels == Stored && tiles == 1)
    mostDepth = mostTerms;
  int64_t blockDepth = evenPart(shape.depth, mostDepth);

  // The right operand's block takes half of the cache, and the sums of a tile far less.
  int64_t stripsInCache = isa.privateCacheBytes / 2 / (shape.elementBytes * stripWidth);
  int64_t blockStrips = evenPart(strips, stripsInCache / std::max(blockDepth, 8 * tileRows));
  constexpr int64_t mostTiles = 96;
  int64_t blockTiles = evenPart(tiles, mostTiles);

  double cycles = real(shape.batch) * real(shape.rows) * real(shape.depth) * real(shape.columns) *
                  real(shape.registersPerVector()) / real(2 * isa.lanes);
  int64_t wanted = ceilDiv(std::min(manyThreads, taskCountFor(cycles)), shape.batch);
  // Each block of rows packs the same panels again, and each block of columns reads the same rows.
  int64_t leastTiles = std::min<int64_t>(blockTiles, panels == Stored ? 2 : 32);
  blockTiles = std::clamp(ceilDiv(tiles, ceilDiv(wanted, ceilDiv(strips, blockStrips))), leastTiles,
                          blockTiles);
  int64_t leastStrips = std::min<int64_t>(blockStrips, panels == InPlace ? 16 : tiles > 1 ? 8 : 1);
  blockStrips = std::clamp(ceilDiv(strips, ceilDiv(wanted, ceilDiv(tiles, blockTiles))),
                           leastStrips, blockStrips);
  return {tileRows,    stripWidth, evenPart(tiles, blockTiles) * tileRows,
          blockStrips, blockDepth, panels};
}

} // namespace castnn::cpu
