// The shape of a GEMM on AMX's tile registers, its cost, and how it is cut into blocks and tasks.
#pragma once

#include "compiler/shapes/AttentionShape.h"
#include "compiler/shapes/ConvShape.h"
#include "targets/cpu/isa/InstructionSet.h"

namespace castnn::cpu {

/// A tile register has 16 rows of up to 64 bytes. The microkernel's tile is 2 x 2 of them.
constexpr int64_t registerRows = 16;
constexpr int64_t registerRowBytes = 64;
constexpr int64_t amxTileSize = 2 * registerRows;

/// How a convolution's windows become evenly spaced rows along one dimension. The slab has a
/// *plane* for each remainder of the stride, in which the next output is the next line; or, where
/// that would waste more, one for each tap.
struct SlabAxis {
  SlabAxis(const WindowDim &dim, bool sharesLines);

  /// What the first line of a plane adds to the position in the input.
  int64_t planeStep() const { return sharesLines ? 1 : dilation; }

  bool sharesLines;
  int64_t stride;
  int64_t dilation;
  int64_t planes;
  /// The lines that the last window takes beyond the outputs.
  int64_t extraLines;
};

/// The depth is made of *runs* of elements that are neighbours in the left operand: a whole row, or
/// the channels of the taps along a line. Each is cut into equal *steps*.
struct AmxGemm {
  static AmxGemm ofRows(int64_t elementBytes, const SizeExpr &batches, const SizeExpr &rows,
                        int64_t depth, const SizeExpr &columns, int64_t boundColumns);
  /// The rows are all positions of the padded input, of all images, so a few are no outputs.
  static AmxGemm ofWindows(int64_t elementBytes, const ConvShape &shape);

  int64_t stepsPerRun() const { return tapsPerRun * paddedChannels / stepDepth; }
  int64_t steps() const { return runs * stepsPerRun(); }
  int64_t paddedDepth() const { return steps() * stepDepth; }
  int64_t tiles() const { return ceilDiv(rows.max(), amxTileSize); }
  int64_t strips() const { return ceilDiv(boundColumns, amxTileSize); }
  int64_t stripBytes() const { return paddedDepth() * amxTileSize * elementBytes; }
  /// Tasks share the columns in such units, so that no two write one cache line.
  int64_t stripsPerCacheLine() const { return ceilDiv(cacheLineBytes, amxTileSize * resultBytes); }
  /// The elements of one plane of a staged block of rows, with room for a vector that runs over.
  int64_t planeSize(int64_t blockTiles) const;
  double stagedBytes(int64_t blockTiles) const;

  int64_t elementBytes = 1;
  SizeExpr batches;
  SizeExpr rows;
  SizeExpr columns;
  int64_t boundColumns = 1;

  /// Of one tap. Staging adds zeros, so that the steps divide a run.
  int64_t channels = 1;
  int64_t paddedChannels = 1;
  int64_t tapsPerRun = 1;
  int64_t runs = 1;
  int64_t stepDepth = 1;

  int64_t resultBytes = floatBytes;

  /// Between staged rows, in elements.
  int64_t rowStride = 1;
  int64_t planes = 1;
  /// How many rows a window reaches beyond its own.
  SizeExpr halo;

  /// Of a window: each spatial dimension but the last; the slab's lines, and its rows in each.
  llvm::SmallVector<SlabAxis, 2> axes;
  Box lines;
  SizeExpr pitch;

private:
  void chooseSteps();
};

/// As `#cpu.amx_gemm`.
struct AmxSchedule {
  int64_t blockTiles(const AmxGemm &gemm) const { return ceilDiv(gemm.tiles(), rowParts); }

  int64_t blockStrips = 1;
  int64_t rowParts = 1;
  int64_t columnParts = 1;
  int64_t tasks = 1;
  bool prefetches = false;
  bool streams = false;
};

/// At the typical sizes.
double amxCycles(const AmxGemm &gemm);
/// Whether the weights of one GEMM stay in the private cache while blocks of rows pass them.
bool weightsStayInCache(const AmxGemm &gemm, const InstructionSet &isa);
AmxSchedule scheduleAmx(const AmxGemm &gemm, const InstructionSet &isa);

/// The shape is that of the heads of the keys, with all their rows.
double amxAttentionCycles(const AttentionShape &shape);
/// Into how many parts a head's rows are cut, each of which packs the keys and values again.
int64_t amxAttentionRuns(const AttentionShape &shape);

} // namespace castnn::cpu
