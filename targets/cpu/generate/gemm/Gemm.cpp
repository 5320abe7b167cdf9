#include "targets/cpu/generate/gemm/Gemm.h"

#include "compiler/generate/BlockedSum.h"
#include "targets/cpu/generate/gemm/BroadcastMicrokernel.h"
#include "targets/cpu/generate/gemm/Extensions.h"

using namespace mlir;

namespace castnn::cpu {

GemmTask beginTask(KernelBuilder &k, const GemmSchedule &schedule, const SizeExpr &batches,
                   const InstructionSet &isa) {
  GemmTasks tasks = liveTasksOf(schedule, batches, isa);
  SizeExprs counts = {max(batches, 1), tasks.lines * tasks.tiles, tasks.columns};
  size_t rowsAt = schedule.keepsColumns ? 2 : 1;
  std::swap(counts[1], counts[rowsAt]);
  Shape bounds(llvm::map_range(counts, std::mem_fn(&SizeExpr::max)));
  Indices parts = k.delinearize(k.task(productOf(counts)), Box(bounds, counts));
  std::swap(parts[1], parts[rowsAt]);

  auto share = [&](const Index &part, const SizeExpr &count, const SizeExpr &total) {
    Index known = k.size(count);
    return shareOf(k, part, known, k.size(total));
  };
  LiveGemm sizes = schedule.shape.sizes();
  auto [linePart, tilePart] = k.split(parts[1], tasks.tiles);
  // Without a GEMM, the one task has no line.
  return {parts[0],
          share(linePart, tasks.lines, sizes.lines * min(batches, 1)),
          share(tilePart, tasks.tiles, schedule.tiling.liveTiles()),
          share(parts[2], tasks.columns, ceilDiv(sizes.columns, schedule.blockWidth())),
          parts[2],
          k.size(tasks.columns)};
}

Span rowsOf(KernelBuilder &k, const RowTiling &tiling, const Span &tiles) {
  auto firstRow = [&](const Index &tile) {
    if (tiling.liveRows)
      return k.min(tile * tiling.height, k.size(*tiling.liveRows));
    return tile * (tiling.height - 1) + k.min(tile, tiling.tallTiles);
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
        maxTilesPerLine(ceilDiv(schedule.tiling.tiles, schedule.tileTasks)),
        liveDepth(operands.liveDepth),
        liveColumns(operands.liveColumns.value_or(schedule.shape.columns)) {
    LiveGemm sizes = schedule.shape.sizes();
    if (sizes.depth != schedule.shape.depth)
      liveDepth = k.size(sizes.depth);
    if (sizes.columns != schedule.shape.columns)
      liveColumns = k.size(sizes.columns);
    passCount = liveDepth && passes.count > 1
                    ? k.max((*liveDepth + (passes.depth - 1)) / passes.depth, 1)
                    : passes.count;
    if (passes.count > 1)
      partialSums = k.scratch("partial", microkernel.accumulatorType(k),
                              schedule.maxLinesPerTask() * maxTilesPerLine * slotHeight() *
                                  schedule.blockWidth());
    if (operands.compressed && schedule.tiling.tiles * schedule.shape.lines > 1)
      widened = k.scratch("widened", k.f32(), schedule.blockWidth() * passes.depth);
  }

  void emit() {
    k.loop({"pass", 0, passCount}, [&](const Index &pass) {
      if (widened)
        operands.compressed->widen(k, widened, panelsFrom(firstStrip), pass * passes.depth,
                                   passes.depth);
      k.loop({"line", task.lines.begin, task.lines.end}, [&](const Index &line) {
        if (schedule.tiling.liveRows)
          return emitLiveTiles(pass, line, *schedule.tiling.liveRows);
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
    /// For a part of a run's last tile: the rows of that tile before it, and its own that are live.
    Index offset;
    std::optional<Index> live;
  };

  void emitLiveTiles(const Index &pass, const Index &line, const SizeExpr &liveRows) {
    int64_t height = schedule.tiling.height;
    Index whole = k.size(liveRows / height);
    k.loop({"tile", task.tiles.begin, k.min(task.tiles.end, whole)},
           [&](const Index &tile) { emitStrips({pass, line, tile, tile * height, height}); });
    if ((liveRows % height).max() == 0)
      return;
    int64_t low = lowHeight();
    Index rest = k.bind(k.value(k.size(liveRows) - whole * height), 0, height - 1);
    auto emitPart = [&](const Index &offset, int64_t count) {
      Index live = k.bind(k.value(k.min(rest - offset, count)), 1, count);
      emitStrips({pass, line, whole, whole * height + offset, count, offset, live});
    };
    // A third copy of the code pays only beside weights that are much larger.
    constexpr int64_t largeWeightBytes = 32 << 10;
    bool hasTallPart = schedule.packedBytes() >= largeWeightBytes;
    k.when(k.less(whole, task.tiles.end) & ~k.less(whole, task.tiles.begin), [&] {
      k.when(
          hasTallPart ? k.less(low, rest) : k.boolean(false), [&] { emitPart(0, height - 1); },
          [&] {
            k.loop({"part", 0, hasTallPart ? k.min(rest, low) : rest, low},
                   [&](const Index &offset) { emitPart(offset, low); });
          });
    });
  }

  /// The fewest rows that keep the multipliers busy, for the last tile of a run.
  int64_t lowHeight() const {
    int64_t height = schedule.tiling.height;
    auto busy = static_cast<int64_t>(isa.fmaLatency * isa.fmasPerCycle());
    return std::min(std::max(height / 2, ceilDiv(busy, schedule.stripWidth / isa.lanes)),
                    height - 1);
  }

  /// The rows that a tile has room for among the partial sums.
  int64_t slotHeight() const {
    return schedule.tiling.liveRows ? std::max(schedule.tiling.height, 2 * lowHeight())
                                    : schedule.tiling.height;
  }

  /// The panels of the block that starts at `strip`.
  Span panelsFrom(const Index &strip) {
    Index first = strip * (schedule.stripWidth / schedule.panelWidth);
    return {first, k.min(first + schedule.blockWidth() / schedule.panelWidth,
                         ceilDiv(schedule.shape.columns, schedule.panelWidth))};
  }

  int64_t leastTilesPerTask() const {
    // A run may have any number. With this one, each unrolled trip prefetches once.
    constexpr int64_t usualTiles = 4;
    int64_t tiles =
        schedule.shape.lines / schedule.lineTasks * (schedule.tiling.tiles / schedule.tileTasks);
    return schedule.shape.live ? std::min(tiles, usualTiles) : tiles;
  }

  void emitStrips(const TileRows &rows) {
    if (operands.beforeTile)
      operands.beforeTile(rows.line, rows.tile);
    int64_t wholeStrips = schedule.shape.columns / schedule.stripWidth;
    Index endStrip = firstStrip + schedule.stripsPerBlock;
    if (liveColumns != schedule.shape.columns)
      endStrip = k.min(endStrip, (liveColumns + (schedule.stripWidth - 1)) / schedule.stripWidth);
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
    for (int64_t row = 0; row < rows.count; ++row) {
      // Past the last live row, the tile repeats that one.
      Index number = rows.first + (rows.live ? k.min(row, *rows.live - 1) : row);
      tile.rows.push_back(operands.row(rows.line, number) + passes.offsetOf(rows.pass));
    }
    DepthLoop onlyLoop{passes.depth, operands.depth.back().stride};
    tile.depth = liveDepth ? ArrayRef(onlyLoop) : ArrayRef(passes.inner);
    if (liveDepth)
      tile.liveSteps = k.min(k.max(*liveDepth - rows.pass * passes.depth, 0), passes.depth);
    tile.panelWidth = schedule.panelWidth;
    tile.vectors = ceilDiv(columns, isa.lanes);
    // The last tile may be a run's only one.
    tile.streams = schedule.streams ||
                   (rows.live && !widened && schedule.packedBytes() > isa.privateCacheBytes);
    addWeights(tile, rows, strip);

    Lanes whole = Lanes::full(isa.lanes);
    auto partial = [&](size_t number) {
      Index slot = ordinalOf(rows) * schedule.stripsPerBlock + strip - firstStrip;
      return partialSums +
             (slot * (slotHeight() * schedule.stripWidth) +
              (rows.offset * tile.vectors + static_cast<int64_t>(number)) * isa.lanes);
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
        k.less(rows.pass, passCount - 1),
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
      if (schedule.prefetches)
        addCodePrefetch(tile, rows, strip);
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

  /// The same for the codes that will be widened next, at a cache line for every four steps.
  void addCodePrefetch(MicroTile &tile, const TileRows &rows, const Index &strip) {
    const CompressedPanels &codes = *operands.compressed;
    Index next = rows.pass + 1;
    Index later =
        k.min(strip + next / passes.count * schedule.stripsPerBlock, schedule.strips() - 1);
    Pointer first = codes.codeAt(next % passes.count * passes.depth, later * schedule.stripWidth);
    int64_t passSize = ceilDiv(passes.depth, codes.all.rowsPerElement()) * schedule.panelWidth;
    tile.prefetchStep = std::max(elementsPerCacheLine(first.elementType()) / 4,
                                 ceilDiv(passSize, passes.depth * leastTilesPerTask()));
    int64_t sliceSize = tile.prefetchStep * passes.depth;
    tile.prefetch = first + k.min(ordinalOf(rows), ceilDiv(passSize, sliceSize) - 1) * sliceSize;
  }

  void finishTile(const TileRows &rows, const Index &firstColumn, int64_t columns,
                  const Vals &accumulators) {
    int64_t vectors = ceilDiv(columns, isa.lanes);
    finishRows(
        k, accumulators, vectors, operands.finishIsHeavy,
        [&](const Index &row, int64_t vector, Val accumulator) {
          operands.finish(rows.line, rows.first + row, firstColumn + vector * isa.lanes,
                          accumulator, Lanes::upTo(isa.lanes, columns - vector * isa.lanes));
        },
        rows.live);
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
  std::optional<Index> liveDepth;
  Index liveColumns;
  Index passCount;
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
  if (schedule.extension)
    return multiplyBlocksWithExtension(k, isa, schedule, task, operands);
  operands.nextBlock = schedule.blockWidth() * schedule.shape.depth;
  k.loop({"block", task.blocks.begin, task.blocks.end}, [&](const Index &block) {
    if (operands.beforeBlock)
      operands.beforeBlock(block);
    multiplyBlock(k, isa, schedule, task, block, operands);
  });
}

} // namespace castnn::cpu
