// The threads share each head's keys in parts, which a second kernel joins, as in Flash-Decoding.
#include "targets/cpu/generate/attention/DecodingAttention.h"

#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/ScalarRegion.h"
#include "targets/cpu/generate/LaneShuffles.h"
#include "targets/cpu/generate/attention/BlockPrefetch.h"
#include "targets/cpu/generate/attention/OnlineSoftmax.h"
#include "targets/cpu/generate/gemm/Gemm.h"
#include "targets/cpu/schedule/Tasks.h"

#include <cfloat>

using namespace mlir;

namespace castnn::cpu {
namespace {

/// The code for one part of a head's keys.
class PartEmitter {
public:
  PartEmitter(KernelBuilder &k, graph::AttentionOp op, const InstructionSet &isa,
              const AttentionSchedule &schedule, const Index &number)
      : k(k), isa(isa), schedule(schedule), head(k, op, number), shape(head.shape),
        softmax(k, op, head, isa.lanes, shape.queries, schedule.keysPerBlock),
        whole(Lanes::full(isa.lanes)), rows{0, k.size(liveRowsOf(op))},
        queryStride(roundUp(shape.depth, isa.lanes)),
        queries(k.scratch("queries", k.f32(), shape.queries * queryStride)) {}

  /// Leaves a `RowState` for each row in `states`, or without those stores the results.
  void emit(const Index &part, const Index &parts, const Pointer &states) {
    head.copyQueries(rows, queries, isa.lanes);
    softmax.beginTile(rows);
    int64_t stateSize = RowState(shape.width, isa.lanes).size;
    softmax.beginBlocks(rows,
                        states ? states : k.scratch("states", k.f32(), shape.queries * stateSize));
    seen = head.seenBy(rows, head.allKeys());
    Index first = seen.begin / isa.lanes;
    Index count = (seen.end + (isa.lanes - 1)) / isa.lanes - first;
    Span vectors = shareOf(k, part, parts, k.max(count, 0));
    Index end = k.min((first + vectors.end) * isa.lanes, seen.end);
    int64_t size = roundUp(schedule.keysPerBlock, isa.lanes);
    k.loop({"block", (first + vectors.begin) * isa.lanes, end, size}, [&](const Index &start) {
      Span block = {k.max(start, seen.begin), k.min(start + size, end)};
      emitBlock(head.stretchOf(block, isa.lanes, schedule.keysPerBlock));
    });
    if (!states)
      softmax.endBlocks();
  }

private:
  /// Some rows, and the prefetches of their pass through a block.
  struct Tile {
    Index firstRow;
    int64_t height;
    BlockPrefetch ahead;
  };

  void emitBlock(const KeyStretch &keys) {
    RowTiling tiling(shape.queries, schedule.tiling.height);
    int64_t strip = schedule.panelWidth;
    int64_t strips = ceilDiv(shape.width, strip);
    // Scoring fetches one half of the next block, and mixing the other.
    auto prefetchOf = [&](const Index &share, int64_t shares) {
      return BlockPrefetch(k, head, keys, schedule.keysPerBlock, seen.end, share, shares);
    };
    forEachLiveTile(tiling, [&](const Index &number, const Index &firstRow, int64_t height) {
      Tile tile{firstRow, height, prefetchOf(number, 2 * tiling.tiles)};
      forEachVector(k, "key", keys.length, isa.lanes, [&](const Index &key, Lanes lanes) {
        Vals products = multiplyKeys(tile, keys.origin, key, lanes.count);
        for (int64_t row = 0; row < height; ++row)
          (softmax.scoresOf(firstRow + row) + key).storeVector(products[row], whole);
      });
    });
    softmax.weigh(keys);
    forEachLiveTile(tiling, [&](const Index &number, const Index &firstRow, int64_t height) {
      auto mix = [&](const Index &place, int64_t columns) {
        Index share = (number + tiling.tiles) * strips + place;
        mixStrip({firstRow, height, prefetchOf(share, 2 * tiling.tiles * strips)}, keys,
                 place * strip, columns);
      };
      k.loop({"strip", 0, shape.width / strip}, [&](const Index &place) { mix(place, strip); });
      if (int64_t rest = shape.width % strip)
        mix(strips - 1, rest);
    });
  }

  /// The last one may have rows of junk.
  void forEachLiveTile(const RowTiling &tiling,
                       function_ref<void(const Index &, const Index &, int64_t)> body) {
    forEachTile(k, tiling, {0, tiling.tiles},
                [&](const Index &tile, const Index &row, int64_t height) {
                  k.when(k.less(row, rows.end), [&] { body(tile, row, height); });
                });
  }

  Val zeros() { return k.floating(0, VectorType::get(isa.lanes, k.f32())); }

  /// For each row, a vector of its dot products with `count` keys. The lanes run along the depth at
  /// first, and are summed for all those keys together.
  Vals multiplyKeys(const Tile &tile, const Index &origin, const Index &first, int64_t count) {
    int64_t height = tile.height;
    int64_t atOnce = std::min(isa.lanes, powerOfTwoAtMost(mostAccumulators(height)));
    SmallVector<Vals> sums(height);
    for (int64_t done = 0; done < isa.lanes; done += atOnce) {
      int64_t keys = std::clamp<int64_t>(count - done, 0, atOnce);
      Vals products = keys > 0 ? multiplyAlongDepth(tile, origin, first + done, keys) : Vals();
      for (int64_t row = 0; row < height; ++row) {
        Vals own(ArrayRef(products).slice(row * keys, keys));
        own.resize(atOnce, zeros());
        sums[row].push_back(sumEach(own));
      }
    }
    return llvm::map_to_vector<4>(sums, [&](const Vals &own) { return sumEach(own, atOnce); });
  }

  /// Of each row, beside a register for each row's factor and one for what all rows share.
  int64_t mostAccumulators(int64_t height) const {
    return std::max<int64_t>((isa.registers - 1) / height - 1, 1);
  }

  /// Adds the product of each of `factors` with each of the vectors that `load` gives.
  Vals addProducts(const Vals &factors, function_ref<Val(int64_t)> load, Vals sums) {
    int64_t count = std::ssize(sums) / std::ssize(factors);
    for (int64_t number = 0; number < count; ++number) {
      Val shared = convert(load(number), k.f32());
      for (int64_t row = 0; row < std::ssize(factors); ++row)
        sums[row * count + number] = addProduct(factors[row], shared, sums[row * count + number]);
    }
    return sums;
  }

  Vals multiplyAlongDepth(const Tile &tile, const Index &origin, const Index &first, int64_t keys) {
    int64_t vectors = ceilDiv(shape.depth, isa.lanes);
    auto step = [&](const Index &vector, Lanes lanes, const Vals &sums) {
      tile.ahead.fetch(first / keys * vectors + vector, vectors, keys);
      Index depth = vector * isa.lanes;
      Vals factors;
      for (int64_t row = 0; row < tile.height; ++row)
        factors.push_back(
            (queries + ((tile.firstRow + row) * queryStride + depth)).loadVector(whole));
      auto load = [&](int64_t key) {
        return head.key(origin + first + key, depth).loadVector(lanes);
      };
      return addProducts(factors, load, sums);
    };
    Vals sums =
        k.loop({"k", 0, shape.depth / isa.lanes}, Vals(tile.height * keys, zeros()),
               [&](const Index &vector, const Vals &soFar) { return step(vector, whole, soFar); });
    int64_t rest = shape.depth % isa.lanes;
    return rest ? step(vectors - 1, {isa.lanes, rest}, sums) : sums;
  }

  void mixStrip(const Tile &tile, const KeyStretch &keys, const Index &firstColumn,
                int64_t columns) {
    const Index &firstRow = tile.firstRow;
    int64_t height = tile.height;
    int64_t vectors = ceilDiv(columns, isa.lanes);
    auto lanesOf = [&](int64_t vector) {
      return Lanes::upTo(isa.lanes, columns - vector * isa.lanes);
    };
    auto addKey = [&](const Index &number, const Vals &sums) {
      Index key = keys.origin + number;
      tile.ahead.fetch(number, 1, 1);
      Vals weights;
      for (int64_t row = 0; row < height; ++row)
        weights.push_back(broadcast((softmax.scoresOf(firstRow + row) + number).load(), isa.lanes));
      auto load = [&](int64_t vector) {
        return head.value(key, firstColumn + vector * isa.lanes).loadVector(lanesOf(vector));
      };
      return addProducts(weights, load, sums);
    };
    Vals sums =
        BlockedSum::ofProducts(k.f32()).loop(k, {"key", keys.begin - keys.origin, keys.length.live},
                                             1, Vals(height * vectors, zeros()), addKey);
    for (int64_t row = 0; row < height; ++row)
      for (int64_t vector = 0; vector < vectors; ++vector)
        softmax.add(firstRow + row, firstColumn + vector * isa.lanes, sums[row * vectors + vector],
                    lanesOf(vector));
  }

  KernelBuilder &k;
  const InstructionSet &isa;
  const AttentionSchedule &schedule;
  KeyHead head;
  const AttentionShape &shape;
  OnlineSoftmax softmax;
  Lanes whole;
  Span rows;
  /// The keys of all parts.
  Span seen;
  int64_t queryStride;
  Pointer queries;
};

} // namespace

/// Makes the results from the `RowState`s of each head's `parts`, which have room for `most`.
static void joinParts(graph::AttentionOp op, const OpBuffer &states, const SizeExpr &parts,
                      int64_t most, const InstructionSet &isa, PlanBuilder &plan) {
  KernelBuilder k(plan, op, "attention_join");
  AttentionShape shape = groupedShapeOf(op);
  RowState state(shape.width, isa.lanes);
  Pointer all = k.opBuffer(states);
  Pointer decays = k.scratch("decays", k.f32(), most);
  LoopRange eachPart = {"part", 0, k.size(parts)};
  auto joinRow = [&](const Index &item) {
    std::pair<Index, Index> at = k.split(item, liveRowsOf(op));
    auto stateOf = [&](const Index &part) {
      return all + ((at.first * most + part) * shape.queries + at.second) * state.size;
    };
    Val zero = k.floating(0, k.f32());
    Val maximum =
        k.loop(eachPart, {zero.like(-FLT_MAX)}, [&](const Index &part, const Vals &soFar) {
          return Vals{max(soFar[0], (stateOf(part) + state.maximum).load())};
        })[0];
    Val total = k.loop(eachPart, {zero}, [&](const Index &part, const Vals &soFar) {
      Val decay = decayOf((stateOf(part) + state.maximum).load() - maximum, isa.lanes);
      (decays + part).store(op.getGuarded() ? select(decay != decay, zero, decay) : decay);
      return Vals{soFar[0] + decay * (stateOf(part) + state.total).load()};
    })[0];
    Val scale = resultScale(k, op, total);
    KeyHead head(k, op, at.first);
    forEachVector(k, "column", shape.width, isa.lanes, [&](const Index &column, Lanes lanes) {
      Val sum = k.loop(eachPart, {broadcast(zero, isa.lanes)}, [&](const Index &part, Vals soFar) {
        Val own = (stateOf(part) + column).loadVector(Lanes::full(isa.lanes));
        return Vals{fma(own, broadcast((decays + part).load(), isa.lanes), soFar[0])};
      })[0];
      storeElements(k, op, head.indicesOf(at.second, column + lanes.index()), sum * scale, lanes);
    });
  };
  forEachItem(k, "row", liveHeadsOf(op) * liveRowsOf(op), real(most * state.size / isa.lanes),
              joinRow, parts);
  k.launch();
}

void generateDecodingAttention(graph::AttentionOp op, const AttentionSchedule &schedule,
                               const InstructionSet &isa, PlanBuilder &plan) {
  AttentionShape shape = groupedShapeOf(op);
  SizeExpr heads = liveHeadsOf(op);
  SizeExpr keys = graph::limitsOf(op).count();
  SizeExpr parts = powerOfTwoAtMost(min(keys / schedule.keysPerBlock, schedule.runs));
  int64_t most = parts.max();
  int64_t partSize = shape.queries * RowState(shape.width, isa.lanes).size;
  std::optional<OpBuffer> states;
  KernelBuilder k(plan, op, "attention");
  if (most > 1)
    states = plan.opWorkspace().reserve("states", k.f32(), shape.heads * most * partSize);
  SizeExpr tasks = liveTaskCount(schedule.tasks, heads * parts, heads * keys,
                                 attentionCycles(shape, /*packs=*/false, isa));
  shareItems(k, "part", heads * parts, tasks, [&](const Index &item) {
    auto [head, part] = k.split(item, parts);
    Pointer own = states ? k.opBuffer(*states) + (head * most + part) * partSize : Pointer();
    PartEmitter(k, op, isa, schedule, head).emit(part, k.size(parts), own);
  });
  k.launch();
  if (states)
    joinParts(op, *states, parts, most, isa, plan);
}

} // namespace castnn::cpu
