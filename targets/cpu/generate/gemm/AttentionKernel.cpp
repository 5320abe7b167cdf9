// Fused attention: a tile of queries goes from scores to results while it is in the first cache.
// Several blocks of keys are joined by an online softmax, as in FlashAttention.
#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/AttentionSelection.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/VectorMath.h"
#include "targets/cpu/generate/gemm/Gemm.h"
#include "targets/cpu/schedule/Tasks.h"

#include <cfloat>

using namespace mlir;

namespace castnn::cpu {
namespace {

struct KeyBlock {
  Index first;
  /// At most so many keys, of which a run has `keys.live`.
  int64_t count;
  Length keys;
  bool isLast;
};

/// The code for one run of a head's queries.
class RunEmitter {
public:
  RunEmitter(KernelBuilder &k, graph::AttentionOp op, const InstructionSet &isa,
             const AttentionSchedule &schedule, const Index &head, const Span &tiles)
      : k(k), op(op), isa(isa), schedule(schedule), shape(attentionShapeOf(op)),
        whole(Lanes::full(isa.lanes)), head(k.delinearize(head, graph::boxOf(op).dropBack(2))),
        tiles(tiles), run(rowsOf(k, schedule.tiling, tiles)),
        blocks(ceilDiv(shape.keys, schedule.keysPerBlock)),
        scoreStride(roundUp(schedule.keysPerBlock, isa.lanes)),
        accumulatorStride(roundUp(shape.width, isa.lanes)) {
    int64_t height = schedule.tiling.height;
    scores = k.scratch("scores", k.f32(), height * scoreStride);
    offsets = k.scratch("offsets", k.f32(), height);
    scales = k.scratch("scales", k.f32(), height);
    if (schedule.packs) {
      keys = k.scratch("keys", k.f32(),
                       schedule.gemm(shape.depth, schedule.keysPerBlock, isa).packedSize());
      values = k.scratch("values", k.f32(),
                         schedule.gemm(schedule.keysPerBlock, shape.width, isa).packedSize());
    }
    if (blocks > 1) {
      int64_t queries = ceilDiv(schedule.tiling.tiles, schedule.runs) * height;
      decays = k.scratch("decays", k.f32(), height);
      runningMax = k.scratch("running_max", k.f32(), queries);
      totals = k.scratch("totals", k.f32(), queries);
      accumulators = k.scratch("accumulators", k.f32(), queries * accumulatorStride);
    }
  }

  void emit() {
    if (blocks > 1)
      clearRun();
    int64_t size = schedule.keysPerBlock;
    SizeExpr liveKeys = graph::limitsOf(op).count();
    SizeExpr wholeBlocks = max(liveKeys - 1, 0) / size;
    k.loop({"block", 0, k.size(wholeBlocks)},
           [&](const Index &block) { emitBlock({block * size, size, size, false}); });
    Index done = k.size(wholeBlocks) * size;
    SizeExpr rest = clamp(liveKeys - wholeBlocks * size, 0, size);
    emitBlock({done, rest.max(), {k.size(rest), shape.keys - done}, true});
  }

private:
  Pointer at(Value tensor, const Index &row, const Index &column) {
    return k.at(tensor, joined(head, {row, column}));
  }
  Pointer scoresOf(const Index &query) { return scores + (query - tile.begin) * scoreStride; }
  Pointer inTile(const Pointer &perQuery, const Index &query) {
    return perQuery + (query - tile.begin);
  }
  Pointer inRun(const Pointer &perQuery, const Index &query, int64_t stride = 1) {
    return perQuery + (query - run.begin) * stride;
  }

  void forEachQuery(const Span &queries, function_ref<void(const Index &)> body) {
    k.loop({"query", queries.begin, queries.end}, body);
  }

  void clearRun() {
    forEachQuery(run, [&](const Index &query) {
      Val zero = k.floating(0, k.f32());
      inRun(runningMax, query).store(zero.like(-FLT_MAX));
      inRun(totals, query).store(zero);
      clear(inRun(accumulators, query, accumulatorStride), shape.width);
    });
  }

  void clear(const Pointer &row, const Length &size) {
    forEachVector(k, "column", size, isa.lanes, [&](const Index &column, Lanes) {
      (row + column).storeVector(k.floating(0, k.f32()), whole);
    });
  }

  void emitBlock(const KeyBlock &block) {
    GemmSchedule scoring = schedule.gemm(shape.depth, block.count, isa);
    GemmSchedule mixing = schedule.gemm(block.count, shape.width, isa);
    if (schedule.packs) {
      packKeys(block, scoring.panelWidth);
      packValues(block, mixing.panelWidth);
    }
    k.loop({"tile", tiles.begin, tiles.end}, [&](const Index &number) {
      GemmTask task{0, {0, 1}, {number, number + 1}, {0, 1}};
      tile = rowsOf(k, schedule.tiling, task.tiles);
      if (schedule.packs)
        scoreTile(block, scoring, task);
      else
        scoreInPlace(block, tile.begin);
      // Two loops, so that one query's chain of maxima overlaps the next one's.
      forEachQuery(tile, [&](const Index &query) { findMax(block, query); });
      forEachQuery(tile, [&](const Index &query) { exponentiate(block, query); });
      if (schedule.packs)
        mixTile(block, mixing, task);
      else
        mixInPlace(block, tile.begin);
    });
  }

  void packKeys(const KeyBlock &block, int64_t panelWidth) {
    forEachVector(k, "key", block.keys, isa.lanes, [&](const Index &key, Lanes lanes) {
      Pointer panel = (keys + (key / panelWidth * (panelWidth * shape.depth) + key % panelWidth))
                          .pinned("panel");
      k.loop({"k", 0, shape.depth}, [&](const Index &depth) {
        Val elements = at(op.getKey(), depth, block.first + key + lanes.index()).load(lanes);
        (panel + depth * panelWidth).storeVector(elements, whole);
      });
    });
  }

  void packValues(const KeyBlock &block, int64_t panelWidth) {
    k.loop({"key", 0, block.keys.live}, [&](const Index &key) {
      for (int64_t column = 0; column < shape.width; column += isa.lanes) {
        Lanes lanes = Lanes::upTo(isa.lanes, shape.width - column);
        Val elements = at(op.getValue(), block.first + key, lanes.index() + column).load(lanes);
        (values + ((key + column / panelWidth * block.count) * panelWidth + column % panelWidth))
            .storeVector(elements, whole);
      }
    });
  }

  void scoreTile(const KeyBlock &block, const GemmSchedule &scoring, const GemmTask &task) {
    auto row = [&](const Index &, const Index &query) { return at(op.getQuery(), query, 0); };
    auto keep = [&](const Index &, const Index &query, const Index &key, Val dotProducts, Lanes) {
      (scoresOf(query) + key).storeVector(dotProducts, whole);
    };
    multiplyBlock(k, isa, scoring, task, 0,
                  {.row = row,
                   .depth = {{shape.depth, stridesOf(op.getQuery()).back()}},
                   .panels = keys,
                   .finish = keep,
                   .liveColumns = block.keys.live});
  }

  void scoreInPlace(const KeyBlock &block, const Index &query) {
    k.loop({"key", 0, block.keys.live}, [&](const Index &key) {
      Val sum = reduceVectors(k, graph::Combiner::Sum, {}, shape.depth, isa.lanes,
                              [&](const Indices &, const Index &depth, Lanes lanes) {
                                Val lhs = at(op.getQuery(), query, depth).loadVector(lanes);
                                return lhs * at(op.getKey(), depth, key).loadVector(lanes);
                              });
      (scoresOf(query) + key).store(sum);
    });
  }

  /// Makes scores of a query's dot products, and decides what is subtracted from them.
  void findMax(const KeyBlock &block, const Index &query) {
    Pointer row = scoresOf(query).pinned("row");
    auto indicesOf = [&](const Index &key) { return joined(head, {query, block.first + key}); };
    bool inVectors = canVectorize(op.getScore(),
                                  indicesOf(Index::variable(Lanes::variable, 0, block.count - 1)));
    if (!inVectors)
      k.loop({"key", 0, block.keys.live}, [&](const Index &key) {
        (row + key).store(emitRegion(k, op.getScore(), indicesOf(key), (row + key).load().get()));
      });
    auto score = [&](const Indices &, const Index &key, Lanes lanes) {
      Val loaded = (row + key).loadVector(whole);
      if (!inVectors)
        return loaded;
      Val result =
          emitRegion(k, op.getScore(), indicesOf(key + lanes.index()), loaded.get(), lanes);
      if (result.get() != loaded.get())
        (row + key).storeVector(result, whole);
      return broadcast(result, isa.lanes);
    };
    Val found = reduceVectors(k, graph::Combiner::Max, {}, block.keys, isa.lanes, score);
    // A finite offset gives masked keys a weight of zero, even if all keys so far are masked.
    Val before = blocks > 1 ? inRun(runningMax, query).load() : found.like(-FLT_MAX);
    Val offset = select(found < before, before, found).named("offset");
    inTile(offsets, query).store(offset);
    if (blocks > 1) {
      inRun(runningMax, query).store(offset);
      inTile(decays, query)
          .store(extractLane(expOfNonPositive(broadcast(before - offset, isa.lanes)), 0));
    }
  }

  /// Makes weights of a query's scores. Their total divides the results, which are fewer.
  void exponentiate(const KeyBlock &block, const Index &query) {
    Pointer row = scoresOf(query).pinned("row");
    Val offset = broadcast(inTile(offsets, query).load(), isa.lanes);
    Val total = reduceVectors(k, graph::Combiner::Sum, {}, block.keys, isa.lanes,
                              [&](const Indices &, const Index &key, Lanes) {
                                Val weight =
                                    expOfNonPositive((row + key).loadVector(whole) - offset);
                                (row + key).storeVector(weight, whole);
                                return weight;
                              });
    if (blocks > 1) {
      total = total + inRun(totals, query).load() * inTile(decays, query).load();
      inRun(totals, query).store(total);
    }
    if (op.getGuarded())
      k.when(total != total, [&] {
        clear(row, block.keys);
        if (blocks > 1)
          inTile(decays, query).store(total.like(0));
      });
    if (!block.isLast)
      return;
    Val scale = op.getGuarded() ? select(total > 0, 1 / total, total.like(0)) : 1 / total;
    // With no key at all, the sum is empty.
    inTile(scales, query).store(select(k.less(0, block.keys.live), scale, scale.like(0)));
  }

  void mixTile(const KeyBlock &block, const GemmSchedule &mixing, const GemmTask &task) {
    auto row = [&](const Index &, const Index &query) { return scoresOf(query); };
    auto take = [&](const Index &, const Index &query, const Index &column, Val sum, Lanes lanes) {
      finish(block, query, column, sum, lanes);
    };
    multiplyBlock(
        k, isa, mixing, task, 0,
        {.row = row,
         .depth = {{block.count, 1}},
         .panels = values,
         .finish = take,
         .finishIsHeavy = block.isLast && isHeavy(op.getEpilogue()),
         .liveDepth = block.keys.isFixed() ? std::nullopt : std::optional(block.keys.live)});
  }

  void mixInPlace(const KeyBlock &block, const Index &query) {
    int64_t stripWidth = isa.registers / 2 * isa.lanes;
    for (int64_t first = 0; first < shape.width; first += stripWidth) {
      SmallVector<std::pair<int64_t, Lanes>> vectors;
      for (int64_t column = first; column < std::min(first + stripWidth, shape.width);
           column += isa.lanes)
        vectors.push_back({column, Lanes::upTo(isa.lanes, shape.width - column)});
      Vals zeros(vectors.size(), k.floating(0, VectorType::get(isa.lanes, k.f32())));
      auto addKey = [&](const Index &key, Vals partial) {
        Val weight = broadcast((scoresOf(query) + key).load(), isa.lanes);
        for (auto [vector, sum] : llvm::zip_equal(vectors, partial))
          sum = addProduct(weight, at(op.getValue(), key, vector.first).loadVector(vector.second),
                           sum);
        return partial;
      };
      Vals mixed =
          BlockedSum::ofProducts(k.f32()).loop(k, {"key", 0, block.keys.live}, 1, zeros, addKey);
      for (auto [vector, sum] : llvm::zip_equal(vectors, mixed))
        finish(block, query, vector.first, sum, vector.second);
    }
  }

  void finish(const KeyBlock &block, const Index &query, const Index &column, Val sum,
              Lanes lanes) {
    if (blocks > 1) {
      Pointer earlier = inRun(accumulators, query, accumulatorStride) + column;
      Val decay = broadcast(inTile(decays, query).load(), isa.lanes);
      sum = fma(earlier.loadVector(whole), decay, sum);
      if (!block.isLast)
        return earlier.storeVector(sum, whole);
    }
    storeElements(k, op, joined(head, {query, column + lanes.index()}),
                  sum * inTile(scales, query).load(), lanes);
  }

  KernelBuilder &k;
  graph::AttentionOp op;
  const InstructionSet &isa;
  const AttentionSchedule &schedule;
  AttentionShape shape;
  Lanes whole;
  Indices head;
  Span tiles;
  /// The queries of the run, and those of the tile whose code is being built.
  Span run;
  Span tile;
  int64_t blocks;
  int64_t scoreStride;
  int64_t accumulatorStride;

  /// One block, packed.
  Pointer keys, values;
  /// For each query of the tile. A decay is what the accumulators of earlier blocks are multiplied
  /// by.
  Pointer scores, offsets, decays, scales;
  /// For each query of the run, over the blocks so far.
  Pointer runningMax, totals, accumulators;
};

} // namespace

void generateAttention(graph::AttentionOp op, const AttentionSchedule &schedule,
                       const InstructionSet &isa, PlanBuilder &plan) {
  KernelBuilder k(plan, op, "attention");
  SizeExpr heads = graph::boxOf(op).dropBack(2).count();
  SizeExpr tiles = schedule.tiling.liveTiles();
  // No run is longer than at the bound.
  SizeExpr runs = schedule.tiling.liveRows
                      ? max(ceilDiv(tiles, ceilDiv(schedule.tiling.tiles, schedule.runs)), 1)
                      : schedule.runs;
  SizeExpr tasks =
      liveTaskCount(schedule.tasks, heads * runs, heads * tiles * graph::limitsOf(op).count(),
                    attentionCycles(attentionShapeOf(op), schedule.packs, isa));
  shareItems(k, "run", heads * runs, tasks, [&](const Index &item) {
    auto [head, run] = k.split(item, runs);
    Index parts = k.size(runs);
    RunEmitter(k, op, isa, schedule, head, shareOf(k, run, parts, k.size(tiles))).emit();
  });
  k.launch();
}

} // namespace castnn::cpu
