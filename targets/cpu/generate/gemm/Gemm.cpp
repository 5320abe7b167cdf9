#include "targets/cpu/generate/gemm/Gemm.h"

#include "compiler/generate/BlockedSum.h"
#include "targets/cpu/generate/gemm/BroadcastMicrokernel.h"

using namespace mlir;

namespace castnn::cpu {

GemmTask beginTask(KernelBuilder &k, const GemmSchedule &schedule, int64_t batches) {
  int64_t rowTasks = schedule.lineTasks * schedule.tileTasks;
  Shape counts = {batches, rowTasks, schedule.columnTasks};
  size_t rowsAt = schedule.keepsColumns ? 2 : 1;
  std::swap(counts[1], counts[rowsAt]);
  Indices parts = delinearize(k.task(product(counts)), counts);
  std::swap(parts[1], parts[rowsAt]);
  return {parts[0],
          shareOf(parts[1] / schedule.tileTasks, schedule.lineTasks, schedule.shape.lines),
          shareOf(parts[1] % schedule.tileTasks, schedule.tileTasks, schedule.tiling.tiles),
          shareOf(parts[2], schedule.columnTasks, schedule.blocks())};
}

Span rowsOf(Builder &b, const RowTiling &tiling, const Span &tiles) {
  auto firstRow = [&](const Index &tile) {
    return tile * (tiling.height - 1) + b.min(tile, tiling.tallTiles);
  };
  return {firstRow(tiles.begin), firstRow(tiles.end)};
}

void forEachTile(Builder &b, const RowTiling &tiling, const Span &tiles,
                 function_ref<void(const Index &, const Index &, int64_t)> body) {
  int64_t height = tiling.height;
  b.loop({"tile", tiles.begin, b.min(tiles.end, tiling.tallTiles)},
         [&](const Index &tile) { body(tile, tile * height, height); });
  if (tiling.tallTiles < tiling.tiles)
    b.loop({"tile", b.max(tiles.begin, tiling.tallTiles), tiles.end}, [&](const Index &tile) {
      body(tile, tile * (height - 1) + tiling.tallTiles, height - 1);
    });
}

namespace {

/// The depth of a GEMM, as passes over the tiles that each cover one part of it.
struct DepthPasses {
  DepthPasses(ArrayRef<DepthLoop> loops, int64_t maxDepth) {
    SmallVector<DepthLoop> outer = merged(loops);
    while (!outer.empty() && depth * outer.back().extent <= maxDepth)
      moveInward(outer.pop_back_val());
    if (!outer.empty()) {
      DepthLoop &split = outer.back();
      int64_t part = maxDepth / depth;
      while (split.extent % part != 0)
        --part;
      // With no divisor that is large enough, too deep a pass is the lesser evil.
      if (4 * depth * part < maxDepth)
        part = split.extent;
      moveInward({part, split.stride});
      split = {split.extent / part, split.stride * part};
    }
    for (const DepthLoop &loop : outer) {
      extents.push_back(loop.extent);
      strides.push_back(loop.stride);
    }
    count = product(extents);
  }

  Index offsetOf(const Index &pass) const { return dot(delinearize(pass, extents), strides); }

  SmallVector<DepthLoop> inner;
  int64_t depth = 1;
  int64_t count = 1;

private:
  static SmallVector<DepthLoop> merged(ArrayRef<DepthLoop> loops) {
    SmallVector<DepthLoop> result;
    for (const DepthLoop &loop : loops) {
      if (loop.extent == 1)
        continue;
      if (!result.empty() && result.back().stride == loop.extent * loop.stride)
        result.back() = {result.back().extent * loop.extent, loop.stride};
      else
        result.push_back(loop);
    }
    return result;
  }

  void moveInward(const DepthLoop &loop) {
    if (loop.extent > 1)
      inner.insert(inner.begin(), loop);
    depth *= loop.extent;
  }

  Shape extents;
  Shape strides;
};

class BlockEmitter {
public:
  BlockEmitter(KernelBuilder &k, const InstructionSet &isa, const GemmSchedule &schedule,
               const GemmTask &task, const Index &block, const GemmOperands &operands)
      : k(k), isa(isa), schedule(schedule), task(task), operands(operands),
        fp32(isa.fp32(), isa.lanes),
        microkernel(operands.microkernel ? *operands.microkernel : fp32),
        passes(operands.depth, schedule.maxBlockDepth), firstStrip(block * schedule.stripsPerBlock),
        maxTilesPerLine(ceilDiv(schedule.tiling.tiles, schedule.tileTasks)) {
    if (passes.count > 1)
      partialSums = k.scratch("partial", microkernel.accumulatorType(k),
                              schedule.maxLinesPerTask() * maxTilesPerLine *
                                  schedule.tiling.height * schedule.blockWidth());
    if (operands.compressed && schedule.tiling.tiles * schedule.shape.lines > 1)
      widened = k.scratch("widened", k.f32(), schedule.blockWidth() * passes.depth);
  }

  void emit() {
    k.loop({"pass", 0, passes.count}, [&](const Index &pass) {
      if (widened)
        operands.compressed->widen(k, widened, panelsFrom(firstStrip), pass * passes.depth,
                                   passes.depth);
      k.loop({"line", task.lines.begin, task.lines.end}, [&](const Index &line) {
        forEachTile(k, schedule.tiling, task.tiles,
                    [&](const Index &tile, const Index &first, int64_t count) {
                      emitStrips({pass, line, tile, first, count});
                    });
      });
    });
  }

private:
  struct TileRows {
    Index pass;
    Index line;
    Index tile;
    Index first;
    int64_t count;
  };

  /// The panels of the block that starts at `strip`.
  Span panelsFrom(const Index &strip) {
    Index first = strip * (schedule.stripWidth / schedule.panelWidth);
    return {first, k.min(first + schedule.blockWidth() / schedule.panelWidth,
                         ceilDiv(schedule.shape.columns, schedule.panelWidth))};
  }

  int64_t leastTilesPerTask() const {
    return schedule.shape.lines / schedule.lineTasks * (schedule.tiling.tiles / schedule.tileTasks);
  }

  void emitStrips(const TileRows &rows) {
    if (operands.beforeTile)
      operands.beforeTile(rows.line, rows.tile);
    if (widened && schedule.prefetches) {
      Index next = rows.pass + 1;
      operands.compressed->prefetch(
          k, panelsFrom(firstStrip + next / passes.count * schedule.stripsPerBlock),
          next % passes.count * passes.depth, passes.depth, ordinalOf(rows), leastTilesPerTask());
    }
    int64_t wholeStrips = schedule.shape.columns / schedule.stripWidth;
    Index endStrip = firstStrip + schedule.stripsPerBlock;
    k.loop({"strip", firstStrip, k.min(endStrip, wholeStrips)},
           [&](const Index &strip) { emitTile(rows, strip, schedule.stripWidth); });
    if (int64_t rest = schedule.shape.columns % schedule.stripWidth)
      k.when(k.less(wholeStrips, endStrip), [&] { emitTile(rows, wholeStrips, rest); });
  }

  /// Counts the task's tiles from 0.
  Index ordinalOf(const TileRows &rows) const {
    return (rows.line - task.lines.begin) * maxTilesPerLine + rows.tile - task.tiles.begin;
  }

  void emitTile(const TileRows &rows, const Index &strip, int64_t columns) {
    MicroTile tile;
    for (int64_t row = 0; row < rows.count; ++row)
      tile.rows.push_back(operands.row(rows.line, rows.first + row) + passes.offsetOf(rows.pass));
    tile.depth = passes.inner;
    tile.panelWidth = schedule.panelWidth;
    tile.vectors = ceilDiv(columns, isa.lanes);
    tile.streams = schedule.streams;
    addWeights(tile, rows, strip);

    Lanes whole = Lanes::full(isa.lanes);
    auto partial = [&](size_t number) {
      Index slot = ordinalOf(rows) * schedule.stripsPerBlock + strip - firstStrip;
      return partialSums + (slot * (schedule.tiling.height * schedule.stripWidth) +
                            static_cast<int64_t>(number) * isa.lanes);
    };
    auto earlierAccumulators = [&] {
      return llvm::map_to_vector<4>(
          llvm::seq<size_t>(rows.count * tile.vectors),
          [&](size_t number) { return partial(number).loadVector(whole); });
    };
    auto firstAccumulators = [&] {
      return initialAccumulators(rows.count, strip * schedule.stripWidth, tile.vectors);
    };
    Val isLaterPass = k.less(0, rows.pass);
    Vals accumulators;
    if (BlockedSum::ofProducts(microkernel.accumulatorType(k)).fitsOneBlock(schedule.shape.depth)) {
      accumulators = microkernel.accumulate(
          k, isa, tile, k.branch(isLaterPass, earlierAccumulators, firstAccumulators));
    } else {
      // Each pass is a block of the sum.
      Vals own = microkernel.accumulate(k, isa, tile, firstAccumulators());
      auto total = [&] {
        Vals totals = earlierAccumulators();
        for (auto [earlier, part] : llvm::zip_equal(totals, own))
          earlier = earlier + part;
        return totals;
      };
      accumulators = k.branch(isLaterPass, total, [&] { return own; });
    }
    k.when(
        k.less(rows.pass, passes.count - 1),
        [&] {
          for (auto [number, accumulator] : llvm::enumerate(accumulators))
            partial(number).storeVector(accumulator, whole);
        },
        [&] { finishTile(rows, strip * schedule.stripWidth, columns, accumulators); });
  }

  void addWeights(MicroTile &tile, const TileRows &rows, const Index &strip) {
    if (widened) {
      tile.panelDistance = schedule.panelWidth * passes.depth;
      tile.panel = widened + (strip - firstStrip) * (schedule.stripWidth * passes.depth);
    } else if (operands.compressed) {
      tile.compressed = &*operands.compressed;
      tile.firstColumn = strip * schedule.stripWidth;
    } else {
      tile.panelDistance = schedule.panelWidth * schedule.shape.depth;
      tile.panel = microkernel.advanced(operands.panels,
                                        strip * (schedule.stripWidth * schedule.shape.depth) +
                                            rows.pass * (passes.depth * schedule.panelWidth));
      if (schedule.prefetches)
        addPrefetch(tile, rows);
    }
  }

  Vals initialAccumulators(int64_t rows, const Index &firstColumn, int64_t vectors) {
    Vals row(vectors, k.integer(0, VectorType::get(isa.lanes, microkernel.accumulatorType(k))));
    for (int64_t vector = 0; operands.starts && vector < vectors; ++vector)
      row[vector] =
          (operands.starts + (firstColumn + vector * isa.lanes)).loadVector(Lanes::full(isa.lanes));
    Vals accumulators;
    for (int64_t number = 0; number < rows; ++number)
      accumulators.append(row);
    return accumulators;
  }

  /// The task's tiles each fetch a slice of what takes this panel's place in the next pass or
  /// block.
  void addPrefetch(MicroTile &tile, const TileRows &rows) {
    int64_t passSize = passes.depth * schedule.panelWidth;
    tile.prefetchStep = ceilDiv(schedule.panelWidth, leastTilesPerTask());
    Index slice = k.min(ordinalOf(rows), ceilDiv(schedule.panelWidth, tile.prefetchStep) - 1);
    Index isLastPass = (rows.pass + 1) / passes.count;
    Val jump = k.value(isLastPass) * k.value(operands.nextBlock - passes.count * passSize);
    // Nothing depends on this range: the address is only prefetched.
    Index ahead =
        k.bind(jump + passSize, INT32_MIN, INT32_MAX) + slice * (tile.prefetchStep * passes.depth);
    tile.prefetch = microkernel.advanced(tile.panel, ahead);
  }

  void finishTile(const TileRows &rows, const Index &firstColumn, int64_t columns,
                  const Vals &accumulators) {
    int64_t vectors = ceilDiv(columns, isa.lanes);
    finishRows(k, accumulators, vectors, operands.finishIsHeavy,
               [&](const Index &row, int64_t vector, Val accumulator) {
                 operands.finish(rows.line, rows.first + row, firstColumn + vector * isa.lanes,
                                 accumulator, Lanes::upTo(isa.lanes, columns - vector * isa.lanes));
               });
  }

  KernelBuilder &k;
  const InstructionSet &isa;
  const GemmSchedule &schedule;
  const GemmTask &task;
  const GemmOperands &operands;
  BroadcastMicrokernel fp32;
  const Microkernel &microkernel;
  DepthPasses passes;
  Index firstStrip;
  int64_t maxTilesPerLine;
  Pointer partialSums;
  Pointer widened;
};

} // namespace

void multiplyBlock(KernelBuilder &k, const InstructionSet &isa, const GemmSchedule &schedule,
                   const GemmTask &task, const Index &block, const GemmOperands &operands) {
  BlockEmitter(k, isa, schedule, task, block, operands).emit();
}

void multiplyBlocks(KernelBuilder &k, const InstructionSet &isa, const GemmSchedule &schedule,
                    const GemmTask &task, GemmOperands operands) {
  operands.nextBlock = schedule.blockWidth() * schedule.shape.depth;
  k.loop({"block", task.blocks.begin, task.blocks.end}, [&](const Index &block) {
    if (operands.beforeBlock)
      operands.beforeBlock(block);
    multiplyBlock(k, isa, schedule, task, block, operands);
  });
}

} // namespace castnn::cpu
