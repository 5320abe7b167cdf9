// Fused attention with both products on AMX, in bf16. The softmax between them stays fp32. A tile
// of rows takes all its keys at once.
#include "targets/cpu/generate/LaneShuffles.h"
#include "targets/cpu/generate/amx/AmxKernels.h"
#include "targets/cpu/generate/amx/AmxPacking.h"
#include "targets/cpu/generate/amx/TileRegisters.h"
#include "targets/cpu/generate/attention/OnlineSoftmax.h"
#include "targets/cpu/schedule/Tasks.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// The packed operands hold pairs of bf16 as int32, so a row of a tile register is one vector. A
/// step of the depth is two vectors of floats.
constexpr int64_t width = registerRows;
constexpr int64_t step = 2 * width;
constexpr Lanes whole = {width, width};

/// The code for one run of a head's tiles.
class AmxRun {
public:
  AmxRun(KernelBuilder &k, graph::AttentionOp op, const Index &number)
      : k(k), op(op), head(k, op, number), shape(head.shape),
        depthSteps(ceilDiv(shape.depth, step)), keyRoom(roundUp(shape.keys, step)),
        weightStride(keyRoom + step), softmax(k, op, head, width, amxTileSize, keyRoom + width),
        queries(pairs("queries", amxTileSize * depthSteps * width)),
        keys(pairs("keys", keyRoom * depthSteps * width)),
        values(pairs("values", roundUp(shape.width, width) * keyRoom / 2)),
        weights(k.scratch("rounded", k.ir().getBF16Type(), amxTileSize * weightStride)),
        sums(k.scratch("sums", k.f32(), amxTileSize * amxTileSize)) {}

  void emit(const Span &tiles) {
    Index rows = k.size(liveRowsOf(op));
    auto rowsOf = [&](const Index &begin, const Index &end) {
      return Span{begin * amxTileSize, k.min(end * amxTileSize, rows)};
    };
    KeyStretch block = stretchOf(head.seenBy(rowsOf(tiles.begin, tiles.end), head.allKeys()));
    packKeys(block);
    packValues(block);
    k.loop({"tile", tiles.begin, tiles.end}, [&](const Index &number) {
      Span tile = rowsOf(number, number + 1);
      KeyStretch own =
          op.getVisible() ? stretchOf(head.seenBy(tile, {block.begin, block.end()})) : block;
      Val tall = k.less(tile.begin + registerRows, tile.end);
      softmax.beginTile(tile);
      packQueries(tile);
      score(tile, tall, own, own.origin - block.origin);
      softmax.weigh(own);
      roundWeights(tile, own);
      mix(tile, tall, own, own.origin - block.origin);
    });
  }

private:
  Pointer pairs(StringRef name, int64_t count) {
    return k.scratch(name, k.ir().getI32Type(), count);
  }

  KeyStretch stretchOf(const Span &span) const { return head.stretchOf(span, step, shape.keys); }
  Val zeros() const { return k.floating(0, VectorType::get(width, k.f32())); }
  Val floats(const Pointer &from, Lanes lanes) const {
    return convert(broadcast(from.load(lanes), width), k.f32());
  }

  /// One step of a query or a key, with zeros past its end. Element `i` is paired with `i + 16`.
  Val pairedStep(int64_t number, function_ref<Pointer(const Index &depth)> element) const {
    auto half = [&](int64_t first) {
      if (first >= shape.depth)
        return zeros();
      Lanes lanes = Lanes::upTo(width, shape.depth - first);
      return fillUnused(floats(element(lanes.index() + first), lanes), lanes, zeros());
    };
    Val low = half(number * step);
    return pairedBf16(low, half(number * step + width));
  }

  void packQueries(const Span &tile) {
    k.loop({"row", tile.begin, tile.end}, [&](const Index &row) {
      for (int64_t number = 0; number < depthSteps; ++number)
        (queries + ((row - tile.begin) * depthSteps + number) * width)
            .storeVector(pairedStep(number, [&](const Index &at) { return head.query(row, at); }),
                         whole);
    });
  }

  /// Into a panel for each 16 keys.
  void packKeys(const KeyStretch &block) {
    bool areRows = ArrayRef(stridesOf(op.getKey())).drop_back().back() == 1;
    forEachVector(k, "key", block.length, width, [&](const Index &key, Lanes lanes) {
      Pointer panel = (keys + key * (depthSteps * width)).pinned("panel");
      if (areRows)
        packKeyRows(panel, block.origin + key, lanes.count);
      else
        packKeyColumns(panel, block.origin + key, lanes);
    });
  }

  /// Each step is stored by keys, and then transposed where it lies.
  void packKeyRows(const Pointer &panel, const Index &first, int64_t count) {
    k.loop({"member", 0, count}, [&](const Index &member) {
      auto element = [&](const Index &depth) { return head.key(first + member, depth); };
      for (int64_t number = 0; number < depthSteps; ++number)
        (panel + (member + number * width) * width).storeVector(pairedStep(number, element), whole);
    });
    k.loop({"k", 0, depthSteps}, [&](const Index &number) {
      auto rowOf = [&](int64_t row) { return panel + (number * width + row) * width; };
      Vals square;
      for (int64_t row = 0; row < width; ++row)
        square.push_back(bitcast(rowOf(std::min(row, count - 1)).loadVector(whole), k.f32()));
      square = transposed(square);
      for (int64_t row = 0; row < width; ++row)
        rowOf(row).storeVector(bitcast(square[row], panel.elementType()), whole);
    });
  }

  void packKeyColumns(const Pointer &panel, const Index &first, Lanes lanes) {
    auto load = [&](const Index &depth) {
      return k.branch(
          k.less(depth, shape.depth),
          [&] { return Vals{floats(head.key(first + lanes.index(), depth), lanes)}; },
          [&] { return Vals{zeros()}; })[0];
    };
    k.loop({"k", 0, depthSteps * width}, [&](const Index &row) {
      Index depth = row / width * step + row % width;
      Val low = load(depth);
      (panel + row * width).storeVector(pairedBf16(low, load(depth + width)), whole);
    });
  }

  /// Into a panel for each 16 columns. Zeros fill the last step, where junk would spoil the sums.
  void packValues(const KeyStretch &block) {
    const Index &live = block.length.live;
    k.loop({"pair", 0, (live + (step - 1)) / step * width}, [&](const Index &pair) {
      for (int64_t column = 0; column < shape.width; column += width) {
        Lanes lanes = Lanes::upTo(width, shape.width - column);
        auto load = [&](const Index &key) {
          Pointer from = head.value(block.origin + key, lanes.index() + column);
          return k.branch(
              k.less(key, live), [&] { return Vals{floats(from, lanes)}; },
              [&] { return Vals{zeros()}; })[0];
        };
        Val even = load(pair * 2);
        (values + (pair * width + column * keyRoom / 2))
            .storeVector(pairedBf16(even, load(pair * 2 + 1)), whole);
      }
    });
  }

  /// The tile's keys start at `first` among the packed ones.
  void score(const Span &tile, Val tall, const KeyStretch &own, const Index &first) {
    int64_t rowSize = depthSteps * width;
    Pointer scores = softmax.scoresOf(tile.begin);
    Index scoreStride = softmax.scoresOf(tile.begin + 1).displacement() - scores.displacement();
    k.loop({"key", 0, own.length.live, amxTileSize}, [&](const Index &key) {
      TileRegisters registers(k, k.ir().getBF16Type(), tall, k.less(key + width, own.length.live));
      registers.start({});
      k.loop({"k", 0, depthSteps}, [&](const Index &number) {
        registers.accumulate(
            {queries + number * width, rowSize, registerRows * rowSize},
            {keys + ((first + key) * rowSize + number * (width * width)), width, width * rowSize});
      });
      registers.store(scores + key, scoreStride.constant());
    });
  }

  void roundWeights(const Span &tile, const KeyStretch &own) {
    const Index &live = own.length.live;
    k.loop({"row", tile.begin, tile.end}, [&](const Index &row) {
      Pointer rounded = weights + (row - tile.begin) * weightStride;
      auto round = [&](Val exact) { return convert(exact, rounded.elementType()); };
      k.loop({"key", 0, live, width}, [&](const Index &key) {
        (rounded + key).storeVector(round((softmax.scoresOf(row) + key).loadVector(whole)), whole);
      });
      if (live % step != 0)
        for (int64_t half = 0; half < step; half += width)
          (rounded + (live + half)).storeVector(round(zeros()), whole);
    });
  }

  void mix(const Span &tile, Val tall, const KeyStretch &own, const Index &first) {
    int64_t panelSize = keyRoom / 2 * width;
    auto mixStrip = [&](const Index &column, int64_t columns) {
      TileRegisters registers(k, k.ir().getBF16Type(), tall, k.boolean(columns > width));
      registers.start({});
      k.loop({"key", 0, own.length.live, step}, [&](const Index &key) {
        registers.accumulate(
            {weights + key, weightStride, registerRows * weightStride},
            {values + (column / width * panelSize + (first + key) / 2 * width), width, panelSize});
      });
      registers.store(sums, amxTileSize);
      k.loop({"row", tile.begin, tile.end}, [&](const Index &row) {
        for (int64_t part = 0; part < columns; part += width)
          softmax.add(row, column + part,
                      (sums + ((row - tile.begin) * amxTileSize + part)).loadVector(whole),
                      Lanes::upTo(width, columns - part));
      });
    };
    int64_t rest = shape.width % amxTileSize;
    k.loop({"strip", 0, shape.width - rest, amxTileSize},
           [&](const Index &column) { mixStrip(column, amxTileSize); });
    if (rest)
      mixStrip(shape.width - rest, rest);
  }

  KernelBuilder &k;
  graph::AttentionOp op;
  KeyHead head;
  const AttentionShape &shape;
  int64_t depthSteps;
  int64_t keyRoom;
  int64_t weightStride;
  OnlineSoftmax softmax;
  Pointer queries, keys, values, weights, sums;
};

} // namespace

void generateAmxAttention(graph::AttentionOp op, int64_t runs, int64_t tasks, PlanBuilder &plan) {
  KernelBuilder k(plan, op, "amx_attention");
  SizeExpr tiles = ceilDiv(liveRowsOf(op), amxTileSize);
  SizeExpr liveRuns = min(tiles, runs);
  SizeExpr items = liveHeadsOf(op) * liveRuns;
  SizeExpr liveTasks = liveTaskCount(tasks, items, items * graph::limitsOf(op).count(),
                                     amxAttentionCycles(groupedShapeOf(op)));
  TileRegisters::use(k, registerRowBytes, [&] {
    shareItems(k, "item", items, liveTasks, [&](const Index &item) {
      auto [head, run] = k.split(item, liveRuns);
      Index parts = k.size(max(liveRuns, 1));
      Span own = shareOf(k, run, parts, k.size(tiles));
      AmxRun(k, op, head).emit(own);
    });
  });
  k.launch();
}

} // namespace castnn::cpu
