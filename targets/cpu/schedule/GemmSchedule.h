// Tiles a Goto/BLIS-style GEMM for registers, caches and threads.
#pragma once

#include "compiler/support/SizeExpr.h"
#include "targets/cpu/isa/InstructionSet.h"

#include <optional>
#include <string>

namespace castnn {

/// The sizes of a `GemmShape` in one run.
struct LiveGemm {
  SizeExpr batch;
  SizeExpr lines;
  SizeExpr rows;
  SizeExpr depth;
  SizeExpr columns;
};

/// `batch` GEMMs of `lines * rows` x `depth` by `depth` x `columns`. A microkernel's tile never
/// crosses from one line to the next.
struct GemmShape {
  int64_t batch = 1;
  int64_t lines = 1;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  /// Whether a tile's rows are a fixed distance apart, so that one register addresses them all.
  bool evenlySpacedRows = true;
  /// The depth counts steps, each of which takes 32 bits of a row and this much of a column.
  int64_t weightBytes = floatBytes;
  /// Whether the weights are compressed, so that a lone tile needs registers and time to widen
  /// them.
  bool widensWeights = false;
  /// Whether a loop repeats the GEMM, so that small weights are still in the private cache.
  bool repeats = false;
  /// Where any differs from the sizes above, which are then bounds.
  std::optional<LiveGemm> live;

  LiveGemm sizes() const { return live.value_or(LiveGemm{batch, lines, rows, depth, columns}); }
  void setSizes(const LiveGemm &sizes);
  /// Counts the depth in steps of `group` elements.
  void groupDepth(int64_t group);
  /// With the static sizes for which cost models choose.
  GemmShape typical() const;
};

/// Rows cut into tiles whose heights differ by one at most, the tall ones first. If a run has fewer
/// rows, all its tiles are tall but the last, which is computed in halves.
struct RowTiling {
  RowTiling() = default;
  RowTiling(int64_t rows, int64_t maxHeight)
      : tiles(ceilDiv(rows, maxHeight)), height(ceilDiv(rows, tiles)),
        tallTiles(rows - tiles * (height - 1)) {}
  RowTiling(int64_t rows, int64_t maxHeight, const SizeExpr &live);

  SizeExpr liveTiles() const { return liveRows ? ceilDiv(*liveRows, height) : tiles; }

  int64_t tiles = 0;
  int64_t height = 0;
  int64_t tallTiles = 0;
  std::optional<SizeExpr> liveRows;
};

/// The right operand is packed in *panels* of `panelWidth` columns, each one run of `depth` rows. A
/// microkernel's tile spans a *strip* of one or more panels, and a *block* of strips stays in the
/// private cache while the tiles of a task pass over it.
struct GemmSchedule {
  GemmShape shape;
  /// Selection adds it; the cost model sees only steps.
  GemmInstruction instruction;
  /// Takes its place on the CPUs that have it.
  std::optional<GemmInstruction> extension;
  int64_t panelWidth = 0;
  int64_t stripWidth = 0;
  RowTiling tiling;

  int64_t stripsPerBlock = 0;
  int64_t maxBlockDepth = 0;
  /// Whether to fetch the next block while this one is multiplied.
  bool prefetches = false;
  /// Whether there is one tile, which reads each weight once, from beyond the private cache.
  bool streams = false;

  /// The tasks of one GEMM: lines, or else the tiles of each line, and blocks are shared out. Where
  /// sizes vary, the first two limit a task's share and the third is a maximum; see `liveTasksOf`.
  int64_t lineTasks = 1;
  int64_t tileTasks = 1;
  int64_t columnTasks = 1;
  /// Whether neighbouring tasks share their columns, rather than their rows.
  bool keepsColumns = false;

  int64_t strips() const { return ceilDiv(shape.columns, stripWidth); }
  int64_t blocks() const { return ceilDiv(strips(), stripsPerBlock); }
  int64_t blockWidth() const { return stripsPerBlock * stripWidth; }
  /// Columns times steps in the packed operand of one GEMM: for floats, its elements.
  int64_t packedSize() const { return roundUp(shape.columns, panelWidth) * shape.depth; }
  int64_t packedBytes() const { return packedSize() * shape.weightBytes; }
  int64_t tasksPerGemm() const { return lineTasks * tileTasks * columnTasks; }
  int64_t maxLinesPerTask() const { return ceilDiv(shape.lines, lineTasks); }
  int64_t maxRowsPerTask() const {
    return std::min(shape.rows, ceilDiv(tiling.tiles, tileTasks) * tiling.height);
  }
};

/// Chooses the microkernel's tile and the cache blocks, and leaves all in one task. The panels'
/// width depends on the columns alone, so that plans for different shapes share their weights.
GemmSchedule tileGemm(const GemmShape &shape, const InstructionSet &isa);

/// Also shares the work out. No task gets fewer than `leastColumns` columns, or more than
/// `mostRows` rows unless one tile has.
GemmSchedule scheduleGemm(const GemmShape &shape, const InstructionSet &isa,
                          int64_t leastColumns = 1, int64_t mostRows = INT64_MAX);

struct GemmTasks {
  SizeExpr lines;
  SizeExpr tiles;
  SizeExpr columns;
};

/// The tasks of one of a run's `batches` GEMMs. They follow from its sizes alone, and not from the
/// number of threads.
GemmTasks liveTasksOf(const GemmSchedule &schedule, const SizeExpr &batches,
                      const InstructionSet &isa);

/// The schedule with the same panels for a run that has one row, with a block for each strip.
GemmSchedule forSingleRow(const GemmSchedule &schedule, const InstructionSet &isa);

/// Why not to pack the right operand, of `bytes`, of a GEMM with so few `columns`: its zeros would
/// be many, and more than both operands.
std::optional<std::string> whyNotPacked(int64_t bytes, int64_t rows, int64_t columns,
                                        const InstructionSet &isa);

/// Cycles for the multiplications of all GEMMs, with the operands in cache.
double multiplyCycles(const GemmSchedule &schedule, const InstructionSet &isa);
/// Cycles to bring in the packed operand: once from memory, and again for each further row task.
double weightCycles(const GemmSchedule &schedule, const InstructionSet &isa);
/// Both, overlapped as far as prefetching manages.
double gemmCycles(const GemmSchedule &schedule, const InstructionSet &isa);

} // namespace castnn
