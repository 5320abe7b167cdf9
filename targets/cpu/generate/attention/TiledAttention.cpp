// Fused attention for many rows: a tile of them goes from scores to results while it is in the
// first cache, with a block of packed keys and values in the second.
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/LaneShuffles.h"
#include "targets/cpu/generate/attention/DecodingAttention.h"
#include "targets/cpu/generate/attention/OnlineSoftmax.h"
#include "targets/cpu/generate/gemm/Gemm.h"
#include "targets/cpu/schedule/Tasks.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// Whether scratch holds all of a head's packed keys and values, for each of its runs to use.
bool packsWholeHeads(graph::AttentionOp op, const AttentionSchedule &schedule,
                     const InstructionSet &isa) {
  AttentionShape shape = groupedShapeOf(op);
  return schedule.runs > 1 && !op.getVisible() &&
         shape.keys * (shape.depth + shape.width) * floatBytes <= isa.sharedCacheBytes / 4;
}

/// The code for one run of a head's rows.
class RunEmitter {
public:
  RunEmitter(KernelBuilder &k, graph::AttentionOp op, const InstructionSet &isa,
             const AttentionSchedule &schedule, const Index &number, const Span &tiles)
      : k(k), op(op), isa(isa), schedule(schedule), head(k, op, number), shape(head.shape),
        softmax(k, op, head, isa.lanes, schedule.tiling.height, schedule.keysPerBlock),
        whole(Lanes::full(isa.lanes)), tiles(tiles),
        scoring(schedule.gemm(shape.depth, schedule.keysPerBlock, isa)),
        mixing(schedule.gemm(schedule.keysPerBlock, shape.width, isa)),
        heldBlocks(packsWholeHeads(op, schedule, isa) ? ceilDiv(shape.keys, schedule.keysPerBlock)
                                                      : 1),
        heldKeys(k.scratch("keys", k.f32(), heldBlocks * scoring.packedSize())),
        heldValues(k.scratch("values", k.f32(), heldBlocks * mixing.packedSize())) {}

  /// If `isPacked`, the run before has left the head in scratch.
  void emit(Val isPacked) {
    Span run = rowsOf(k, schedule.tiling, tiles);
    Span seen = head.seenBy(run, head.allKeys());
    if (!hasBlocks())
      return emitBlock(stretchOf(seen), 0, isPacked);
    int64_t mostRows = ceilDiv(schedule.tiling.tiles, schedule.runs) * schedule.tiling.height;
    softmax.beginBlocks(
        run, k.scratch("states", k.f32(), mostRows * RowState(shape.width, isa.lanes).size));
    int64_t size = schedule.keysPerBlock;
    k.loop({"block", seen.begin / size, (seen.end + (size - 1)) / size}, [&](const Index &block) {
      emitBlock(stretchOf({k.max(block * size, seen.begin), k.min((block + 1) * size, seen.end)}),
                heldBlocks > 1 ? block : 0, isPacked);
    });
    softmax.endBlocks();
  }

private:
  bool hasBlocks() const { return schedule.keysPerBlock < shape.keys; }

  KeyStretch stretchOf(const Span &span) const {
    return head.stretchOf(span, scoring.panelWidth, schedule.keysPerBlock);
  }

  void emitBlock(const KeyStretch &block, const Index &slot, Val isPacked) {
    Pointer keys = heldKeys + slot * scoring.packedSize();
    Pointer values = heldValues + slot * mixing.packedSize();
    k.when(~isPacked, [&] {
      packKeys(block, keys);
      packValues(block, values);
    });
    k.loop({"tile", tiles.begin, tiles.end}, [&](const Index &number) {
      GemmTask task{0, {0, 1}, {number, number + 1}, {0, 1}};
      Span tile = rowsOf(k, schedule.tiling, task.tiles);
      KeyStretch own =
          op.getVisible() ? stretchOf(head.seenBy(tile, {block.begin, block.end()})) : block;
      bool maySkip = hasBlocks() && op.getVisible();
      k.when(maySkip ? k.less(own.begin, own.end()) : k.boolean(true), [&] {
        softmax.beginTile(tile);
        prefetchQueries(tile.end);
        scoreTile(task, tile, own, keys + (own.origin - block.origin) * shape.depth);
        softmax.weigh(own);
        mixTile(task, own, values + (own.begin - block.origin) * mixing.panelWidth);
      });
    });
  }

  /// The rows of a head lie far apart, so the CPU would not foresee those of the next tile.
  void prefetchQueries(const Index &first) {
    if (stridesOf(op.getQuery()).back() != 1)
      return;
    int64_t line = elementsPerCacheLine(graph::typeOf(op.getQuery()).getElementType());
    k.loop({"ahead", first, k.min(first + schedule.tiling.height, shape.queries)},
           [&](const Index &row) {
             for (int64_t depth = 0; depth < shape.depth; depth += line)
               head.query(row, depth).prefetch();
           });
  }

  void packKeys(const KeyStretch &block, const Pointer &keys) {
    int64_t width = scoring.panelWidth;
    bool areRows = ArrayRef(stridesOf(op.getKey())).drop_back().back() == 1;
    forEachVector(k, "key", block.length, isa.lanes, [&](const Index &key, Lanes lanes) {
      Pointer panel = (keys + (key / width * (width * shape.depth) + key % width)).pinned("panel");
      Index first = block.origin + key;
      int64_t transposable = areRows ? shape.depth / isa.lanes * isa.lanes : 0;
      k.loop({"k", 0, transposable, isa.lanes}, [&](const Index &depth) {
        Vals square;
        for (int64_t lane = 0; lane < lanes.count; ++lane)
          square.push_back(convert(head.key(first + lane, depth).loadVector(whole), k.f32()));
        square.resize(isa.lanes, square.front());
        square = transposed(square);
        for (int64_t step = 0; step < isa.lanes; ++step)
          (panel + (depth + step) * width).storeVector(square[step], whole);
      });
      k.loop({"k", transposable, shape.depth}, [&](const Index &depth) {
        Val elements = head.key(first + lanes.index(), depth).load(lanes);
        (panel + depth * width).storeVector(convert(elements, k.f32()), whole);
      });
    });
  }

  void packValues(const KeyStretch &block, const Pointer &values) {
    int64_t width = mixing.panelWidth;
    k.loop({"key", 0, block.length.live}, [&](const Index &key) {
      for (int64_t column = 0; column < shape.width; column += isa.lanes) {
        Lanes lanes = Lanes::upTo(isa.lanes, shape.width - column);
        Val elements = head.value(block.origin + key, lanes.index() + column).load(lanes);
        (values + ((key + column / width * schedule.keysPerBlock) * width + column % width))
            .storeVector(convert(elements, k.f32()), whole);
      }
    });
  }

  void scoreTile(const GemmTask &task, const Span &tile, const KeyStretch &own,
                 const Pointer &panels) {
    // The rows of a group are not evenly spaced, as the microkernel would have them.
    int64_t stride = roundUp(shape.depth, isa.lanes);
    Pointer copies;
    if (head.group > 1) {
      copies = k.scratch("queries", k.f32(), schedule.tiling.height * stride);
      head.copyQueries(tile, copies, isa.lanes);
    }
    auto query = [&](const Index &, const Index &row) {
      return copies ? copies + (row - tile.begin) * stride : head.query(row, 0);
    };
    auto keep = [&](const Index &, const Index &row, const Index &key, Val dotProducts, Lanes) {
      (softmax.scoresOf(row) + key).storeVector(dotProducts, whole);
    };
    multiplyBlock(k, isa, scoring, task, 0,
                  {.row = query,
                   .depth = {{shape.depth, copies ? 1 : stridesOf(op.getQuery()).back()}},
                   .panels = panels.pinned("panels"),
                   .finish = keep,
                   .liveColumns = own.length.live});
  }

  void mixTile(const GemmTask &task, const KeyStretch &own, const Pointer &panels) {
    Index skipped = own.begin - own.origin;
    auto weights = [&](const Index &, const Index &row) { return softmax.scoresOf(row) + skipped; };
    auto take = [&](const Index &, const Index &row, const Index &column, Val sum, Lanes lanes) {
      softmax.add(row, column, sum, lanes);
    };
    Index count = own.length.live - skipped;
    multiplyBlock(
        k, isa, mixing, task, 0,
        {.row = weights,
         .depth = {{schedule.keysPerBlock, 1}},
         .panels = panels.pinned("panels"),
         .finish = take,
         .finishIsHeavy = !hasBlocks() && isHeavy(op.getEpilogue()),
         .liveDepth = count == schedule.keysPerBlock ? std::nullopt : std::optional(count)});
  }

  KernelBuilder &k;
  graph::AttentionOp op;
  const InstructionSet &isa;
  const AttentionSchedule &schedule;
  KeyHead head;
  const AttentionShape &shape;
  OnlineSoftmax softmax;
  Lanes whole;
  Span tiles;
  GemmSchedule scoring;
  GemmSchedule mixing;
  /// How many packed blocks scratch has room for.
  int64_t heldBlocks;
  Pointer heldKeys, heldValues;
};

} // namespace

/// Takes runs from both ends in turn. Under causality the later ones see more keys, and so all
/// pairs of neighbours have the same work.
static Index fromBothEnds(KernelBuilder &k, const Index &number, const Index &runs) {
  Val fromStart = k.value(number / 2);
  Val fromEnd = k.value(runs - 1 - number / 2);
  return k.bind(select(k.less(0, number % 2), fromStart, fromEnd).named("run"), 0, runs.max() - 1);
}

void generateAttention(graph::AttentionOp op, const AttentionSchedule &schedule,
                       const InstructionSet &isa, PlanBuilder &plan) {
  if (!schedule.packs)
    return generateDecodingAttention(op, schedule, isa, plan);
  KernelBuilder k(plan, op, "attention");
  SizeExpr heads = liveHeadsOf(op);
  SizeExpr tiles = schedule.tiling.liveTiles();
  // No run is longer than at the bound.
  SizeExpr runs = schedule.tiling.liveRows
                      ? max(ceilDiv(tiles, ceilDiv(schedule.tiling.tiles, schedule.runs)), 1)
                      : schedule.runs;
  SizeExpr tasks =
      liveTaskCount(schedule.tasks, heads * runs, heads * tiles * graph::limitsOf(op).count(),
                    attentionCycles(groupedShapeOf(op), /*packs=*/true, isa));
  Index task = k.task(tasks);
  Index taskCount = k.size(tasks);
  Span items = shareOf(k, task, taskCount, k.size(heads * runs));
  k.loop({"item", items.begin, items.end}, [&](const Index &item) {
    auto [head, run] = k.split(item, runs);
    Val isPacked = k.boolean(false);
    if (packsWholeHeads(op, schedule, isa)) {
      Val follows = k.follows();
      follows = follows | k.less(items.begin, item);
      isPacked = follows & k.less(0, run);
    }
    Index parts = k.size(runs);
    if (op.getVisible())
      run = fromBothEnds(k, run, parts);
    RunEmitter(k, op, isa, schedule, head, shareOf(k, run, parts, k.size(tiles))).emit(isPacked);
  });
  k.launch();
}

} // namespace castnn::cpu
