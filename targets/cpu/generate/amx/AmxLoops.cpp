#include "targets/cpu/generate/amx/AmxLoops.h"

#include "compiler/generate/ScalarRegion.h"
#include "targets/cpu/generate/amx/TileRegisters.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// A tile whose accumulators wait in memory for their epilogue.
struct PendingTile {
  Index firstRow;
  Index rows;
  /// The accumulators' rows before that one, which belong to the tile before.
  Index skipped;
  Index strip;
};

class AmxLoops {
public:
  AmxLoops(KernelBuilder &k, graph::ProducerOp op, const AmxGemm &gemm, const AmxSchedule &schedule,
           const AmxOperands &operands)
      : k(k), op(op), gemm(gemm), schedule(schedule), operands(operands), rows(k.size(gemm.rows)),
        accumulators(k.scratch("accumulators", op.getComputedType(), amxTileSize * amxTileSize)) {}

  void emit(const Span &tiles, const Span &strips) {
    Vals last =
        k.loop({"block", strips.begin, strips.end, schedule.blockStrips}, valuesOf({}),
               [&](const Index &firstStrip, const Vals &beforeBlock) {
                 Span block = {firstStrip, k.min(firstStrip + schedule.blockStrips, strips.end)};
                 return k.loop({"tile", tiles.begin, tiles.end}, beforeBlock,
                               [&](const Index &tile, const Vals &before) {
                                 return emitStrips(tile, tile - tiles.begin, block, before);
                               });
               });
    PendingTile pending = pendingOf(last);
    finishRows(pending, 0, pending.rows);
  }

private:
  Vals valuesOf(const PendingTile &tile) {
    return {k.value(tile.firstRow), k.value(tile.rows), k.value(tile.skipped), k.value(tile.strip)};
  }

  PendingTile pendingOf(const Vals &values) {
    return {k.bind(values[0], 0, gemm.rows.max() - 1), k.bind(values[1], 0, amxTileSize),
            operands.endsAtLastRow ? k.bind(values[2], 0, registerRows - 1) : 0,
            gemm.strips() > 1 ? k.bind(values[3], 0, gemm.strips() - 1) : 0};
  }

  /// Whether the tile or strip that starts at `first` of `size` reaches into its second register.
  Val passesHalf(const Index &first, const Index &size) {
    std::optional<int64_t> fixed = size.asConstant();
    if (fixed && (*fixed - 1) % amxTileSize >= registerRows)
      return k.boolean(true);
    return k.less(first + registerRows, size);
  }

  Vals emitStrips(const Index &tile, const Index &ordinal, const Span &block, const Vals &before) {
    Index first = tile * amxTileSize;
    Index live = k.min(rows - first, amxTileSize);
    Val tall = passesHalf(first, rows);
    // The last tile then overlaps the one before.
    Index skipped;
    if (operands.endsAtLastRow && (gemm.rows % registerRows).max() > 0)
      skipped = (amxTileSize - live) % registerRows;
    Pointer lhs =
        operands.row(k.bind(k.value(first - skipped), 0, gemm.rows.max() - 1)).pinned("rows");
    return k.loop({"strip", block.begin, block.end}, before,
                  [&](const Index &strip, const Vals &carried) {
                    Index upcoming = strip + block.end - block.begin;
                    emitTile(lhs, tall, strip, pendingOf(carried), upcoming, ordinal);
                    return valuesOf({first, live, skipped, strip});
                  });
  }

  /// It is the task's tile number `ordinal`. In the next block, `upcoming` has the strip's place.
  void emitTile(const Pointer &lhs, Val tall, const Index &strip, const PendingTile &pending,
                const Index &upcoming, const Index &ordinal) {
    IntegerAttr zeroPoint = graph::zeroPointOf(op);
    TileRegisters registers(k, zeroPoint ? zeroPoint.getType() : k.ir().getBF16Type(), tall,
                            passesHalf(strip * amxTileSize, gemm.boundColumns));
    int64_t panelSize = gemm.paddedDepth() * registerRows;
    Pointer panels = (operands.panels + strip * (2 * panelSize)).pinned("panels");
    Val fetches = schedule.prefetches ? operands.areCold & k.less(ordinal, fetchingTiles())
                                      : k.boolean(false);
    int64_t rowsPerStep = ceilDiv(amxTileSize, gemm.steps());
    Shape loops = operands.runs;
    loops.push_back(gemm.stepsPerRun());

    registers.start(operands.starts ? operands.starts + strip * amxTileSize : Pointer());
    k.loopNest("k", Indices(loops.begin(), loops.end()), {}, [&](const Indices &at, const Vals &) {
      Index step = linearize(at, loops);
      Index offset = at.back() * gemm.stepDepth;
      if (operands.runOffset)
        offset += operands.runOffset(ArrayRef(at).drop_back());
      registers.accumulate({lhs + offset, operands.rowStride, registerRows * operands.rowStride},
                           {panels + step * (gemm.stepDepth * registerRows),
                            registerRowBytes / gemm.elementBytes, panelSize, schedule.streams});
      k.when(fetches,
             [&] { prefetch(operands.panels + upcoming * (2 * panelSize), ordinal, step); });
      finishRows(pending, step * rowsPerStep, k.min((step + 1) * rowsPerStep, pending.rows));
      return Vals();
    });
    registers.store(accumulators, amxTileSize);
  }

  int64_t linesPerStep() const { return gemm.stripBytes() / gemm.steps() / cacheLineBytes; }

  /// How many of a task's tiles share the prefetching of the next block.
  int64_t fetchingTiles() const {
    int64_t tiles = gemm.rows.varies() ? ceilDiv(gemm.rows.typical(), amxTileSize)
                                       : gemm.tiles() / schedule.rowParts;
    tiles = std::clamp<int64_t>(std::min(tiles, schedule.blockTiles(gemm)), 1, linesPerStep());
    return ceilDiv(linesPerStep(), ceilDiv(linesPerStep(), tiles));
  }

  /// Each step of each tile fetches a few lines of a strip of the next block.
  void prefetch(const Pointer &strip, const Index &ordinal, const Index &step) {
    int64_t lines = ceilDiv(linesPerStep(), fetchingTiles());
    int64_t lineSize = cacheLineBytes / gemm.elementBytes;
    Index first = (ordinal * gemm.steps() + step) * lines;
    for (int64_t line = 0; line < lines; ++line)
      (strip + (first + line) * lineSize).prefetch();
  }

  void finishRows(const PendingTile &tile, const Index &begin, const Index &end) {
    int64_t wholeStrips = gemm.boundColumns / amxTileSize;
    auto finishStrip = [&](const Index &strip, int64_t columns) {
      k.loop({"row", begin, end}, [&](const Index &number) {
        Index row = k.bind(k.value(tile.firstRow + number), 0, gemm.rows.max() - 1);
        operands.withResult(row, [&](ArrayRef<Index> at) {
          finishRow(accumulators + (tile.skipped + number) * amxTileSize, at, strip * amxTileSize,
                    columns);
        });
      });
    };
    k.when(
        k.less(tile.strip, wholeStrips),
        [&] { finishStrip(k.bind(k.value(tile.strip), 0, wholeStrips - 1), amxTileSize); },
        [&] { finishStrip(wholeStrips, gemm.boundColumns % amxTileSize); });
  }

  void finishRow(const Pointer &from, ArrayRef<Index> at, const Index &column, int64_t columns) {
    constexpr int64_t width = registerRows;
    Vals values;
    for (int64_t first = 0; first < columns; first += width)
      values.push_back((from + first).loadVector(Lanes::full(width)));
    auto finish = [&](const Index &, int64_t vector, Val value) {
      Lanes lanes = Lanes::upTo(width, columns - vector * width);
      Index own = at.back() + column + vector * width + lanes.index();
      storeElements(k, op, joined(at.drop_back(), own), value, lanes);
    };
    cpu::finishRows(k, values, std::ssize(values), /*heavy=*/true, finish);
  }

  KernelBuilder &k;
  graph::ProducerOp op;
  const AmxGemm &gemm;
  const AmxSchedule &schedule;
  const AmxOperands &operands;
  Index rows;
  Pointer accumulators;
};

} // namespace

void multiplyOnAmx(KernelBuilder &k, graph::ProducerOp op, const AmxGemm &gemm,
                   const AmxSchedule &schedule, const Span &tiles, const Span &strips,
                   const AmxOperands &operands) {
  AmxLoops(k, op, gemm, schedule, operands).emit(tiles, strips);
}

} // namespace castnn::cpu
