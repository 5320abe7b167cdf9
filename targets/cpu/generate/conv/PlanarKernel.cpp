#include "targets/cpu/generate/conv/PlanarKernel.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/conv/PlanarSlab.h"
#include "targets/cpu/generate/conv/WindowLayer.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// Counted within its block.
struct Tile {
  Index channel;
  int64_t channels;
  Index line;
  Index column;
  int64_t columns;
};

/// Gets where a piece starts within its block, and its size.
using PieceBody = function_ref<void(const Index &, int64_t)>;

/// Cuts `total` into pieces of `size` and a rest, and covers the `count` from `first` on.
void forEachPiece(Builder &b, StringRef name, const Index &first, int64_t count, int64_t total,
                  int64_t size, PieceBody body) {
  Index whole = total / size - first / size;
  b.loop({name, 0, b.min(whole, count / size)},
         [&](const Index &number) { body(number * size, size); });
  if (int64_t rest = total % size)
    b.when(b.less(total - rest, first + count), [&] { body(whole * size, rest); });
}

struct BlockOrigin {
  BlockOrigin(const PlanarShape &shape, const PlanarSchedule &schedule, int64_t lanes,
              const Index &number) {
    Indices at = delinearize(number, schedule.blockCounts(shape, lanes));
    image = at[0];
    group = at[1];
    firstOutput = at.pop_back_val() * schedule.blockOutputs;
    corner.assign(at.begin() + 2, at.end());
    corner.end()[-2] = corner.end()[-2] * schedule.blockLines;
    corner.back() = corner.back() * (schedule.blockVectors * lanes);
  }

  Index image;
  Index group;
  Indices corner;
  Index firstOutput;
};

class BlockEmitter : BlockOrigin {
public:
  BlockEmitter(KernelBuilder &k, graph::ProducerOp op, const PlanarShape &shape,
               const PlanarSchedule &schedule, int64_t lanes, const Pointer &widened,
               const Index &number)
      : BlockOrigin(shape, schedule, lanes, number), k(k), op(op), shape(shape), schedule(schedule),
        width(lanes), widened(widened), slab(k, op, shape, schedule, lanes), blockNumber(number),
        passes(ceilDiv(shape.inputChannels, schedule.blockInputs)),
        combiner(shape.isPool ? cast<graph::PoolOp>(*op).getCombiner() : graph::Combiner::Sum),
        sum(shape.isPool ? BlockedSum::ofReduction(combiner, k.f32())
                         : BlockedSum::ofProducts(k.f32())),
        channelFloats(schedule.vectorsPerBlock(shape, lanes) * lanes) {
    if (passes > 1 || schedule.crossesLines)
      sums = k.scratch("sums", k.f32(), schedule.blockOutputs * channelFloats + width);
  }

  void emit() {
    Index lines = k.min(schedule.blockLines, shape.down().output - corner.end()[-2]);
    int64_t tileColumns = schedule.tileVectors * width;
    k.loop({"pass", 0, passes}, [&](const Index &pass) {
      firstInput = pass * schedule.blockInputs;
      inputs = k.min(schedule.blockInputs, shape.inputChannels - firstInput);
      slab.copy(image, group * shape.inputChannels + firstInput, inputs, corner);
      auto emitChannels = [&](const Index &channel, int64_t channels) {
        auto emitRun = [&](const Index &line, const Index &first, int64_t count, int64_t total) {
          forEachPiece(k, "tile", first, count, total, tileColumns,
                       [&](const Index &column, int64_t columns) {
                         emitTile({channel, channels, line, column, columns}, pass);
                       });
        };
        if (schedule.crossesLines) {
          emitRun(0, 0, channelFloats, channelFloats);
          k.when(k.less(passes - 2, pass), [&] { storeSums(channel, channels, lines); });
          return;
        }
        k.loop({"line", 0, lines}, [&](const Index &line) {
          emitRun(line, corner.back(), blockColumns(), shape.along().output);
        });
      };
      forEachPiece(k, "channel", firstOutput, schedule.blockOutputs, shape.outputChannels,
                   schedule.tileChannels, emitChannels);
    });
  }

private:
  int64_t blockColumns() const { return schedule.blockVectors * width; }
  int64_t vectorsOf(const Tile &tile) const { return ceilDiv(tile.columns, width); }
  Index resultChannel(const Tile &tile, const Index &row) const {
    return group * shape.outputChannels + firstOutput + tile.channel + row;
  }

  Indices inResult(const Tile &tile, const Index &row, const Index &column) const {
    Indices position = corner;
    position.end()[-2] += tile.line;
    position.back() += tile.column + column;
    position = unjoined(shape, position, graph::shapeOf(op->getResult(0)).drop_back());
    return joined(joined(image, position), resultChannel(tile, row));
  }

  /// After a single pass, the next tile's channels take the same memory.
  Pointer sumsOf(const Index &firstChannel, const Index &row) const {
    return sums + (passes > 1 ? firstChannel + row : row) * channelFloats;
  }

  /// Picks the results out of the sums of tiles that crossed lines.
  void storeSums(const Index &channel, int64_t channels, const Index &lines) {
    int64_t pitch = schedule.slabAxes(shape, width).back().pitch;
    k.loopNest("result", {channels, lines}, {}, [&](const Indices &at, const Vals &) {
      auto store = [&](const Index &column, Lanes lanes) {
        Val totals =
            (sumsOf(channel, at[0]) + (at[1] * pitch + column)).loadVector(Lanes::full(width));
        storeFloatTotals(k, op, inResult({channel, channels, at[1], column}, at[0], lanes.index()),
                         totals, lanes);
      };
      forEachVector(k, "column", shape.along().output, width, store, 0, 1,
                    isHeavy(op.getElementRegion()));
      return Vals();
    });
  }

  /// Nothing overlaps the copying of a slab, so each tile fetches a share of the next.
  void prefetch(const Tile &tile, const Index &pass) {
    Shape tiles = {ceilDiv(schedule.blockOutputs, schedule.tileChannels), schedule.blockLines,
                   ceilDiv(schedule.blockVectors, schedule.tileVectors)};
    if (schedule.crossesLines)
      tiles = {tiles.front(), 1, ceilDiv(channelFloats / width, schedule.tileVectors)};
    Index ordinal = linearize({tile.channel / schedule.tileChannels, tile.line,
                               tile.column / (schedule.tileVectors * width)},
                              tiles);
    BlockOrigin next(shape, schedule, width, blockNumber + (pass + 1) / passes);
    Index channel = next.group * shape.inputChannels + (pass + 1) % passes * schedule.blockInputs;
    slab.prefetch(next.image, channel, next.corner, ordinal, product(tiles));
    if (tiles.front() == 1 || schedule.crossesLines)
      return;
    k.when(k.less(passes - 2, pass), [&] {
      for (int64_t row = 0; row < tile.channels; ++row)
        for (int64_t column = 0; column < tile.columns; column += cacheLineFloats)
          k.at(op->getResult(0), inResult(tile, row + tile.channels, column)).prefetch();
    });
  }

  Val loadWeight(const Index &output, const Index &input, ArrayRef<Index> taps) {
    Value filter = op->getOperand(1);
    ArrayRef<int64_t> sizes = graph::shapeOf(filter);
    Indices at = joined(joined(output, unjoined(shape, taps, sizes.drop_back())), input);
    Index step = linearize(ArrayRef(at).drop_front(), sizes.drop_front());
    Index inPanels = (output / width * product(sizes.drop_front()) + step) * width + output % width;
    Pointer weight = widened ? widened + inPanels : k.at(filter, at);
    return broadcast(weight.load(), width).named("weight");
  }

  /// Each operand is loaded at its first use, so that only the shorter side's stay in registers.
  Vals emitStep(const Tile &tile, const Index &input, ArrayRef<Index> taps, Vals accumulators) {
    int64_t vectors = vectorsOf(tile);
    bool keepsWeights = tile.channels <= vectors;
    Vals values(vectors);
    Vals weights(tile.channels);
    for (int64_t number = 0; number < tile.channels * vectors; ++number) {
      int64_t row = keepsWeights ? number % tile.channels : number / vectors;
      int64_t vector = keepsWeights ? number / tile.channels : number % vectors;
      if (!values[vector])
        values[vector] = slab.load(input, tile.line, tile.column + vector * width, taps);
      if (!shape.isPool && !weights[row])
        weights[row] = loadWeight(resultChannel(tile, row), firstInput + input, taps);
      Val &total = accumulators[row * vectors + vector];
      if (shape.isPool)
        total = total ? combine(combiner, total, values[vector]) : values[vector];
      else
        total = addProduct(values[vector], weights[row], total);
    }
    return accumulators;
  }

  Vals accumulate(const Tile &tile) {
    constexpr int64_t mostUnrolledProducts = 96;
    int64_t count = tile.channels * vectorsOf(tile);
    int64_t window = shape.along().window;
    bool unrolls = window * count <= mostUnrolledProducts;
    Shape across = shape.windowSizes();
    across.pop_back();
    Indices loops = {inputs};
    for (int64_t taps : across)
      loops.push_back(shape.isPool ? 1 : taps);
    loops.push_back(unrolls ? 1 : window);

    // A pool without loops starts from its first tap, unless that could leave a sum of -0.
    bool needsIdentity = !shape.isPool || !unrolls || combiner == graph::Combiner::Sum;
    Vals start(count,
               needsIdentity ? identityOf(k, combiner, VectorType::get(width, k.f32())) : Val());
    auto emitTaps = [&](const Indices &at, Vals accumulators) {
      Indices taps(ArrayRef(at).drop_front());
      for (int64_t tap = 0; tap < (unrolls ? window : 1); ++tap) {
        taps.back() = at.back() + tap;
        accumulators = emitStep(tile, at.front(), taps, accumulators);
      }
      return accumulators;
    };
    return sum.loopNest(k, "tap", loops, unrolls ? window : 1, start, emitTaps);
  }

  void emitTile(const Tile &tile, const Index &pass) {
    int64_t vectors = vectorsOf(tile);
    Lanes whole = Lanes::full(width);
    auto partial = [&](int64_t number) {
      return sumsOf(tile.channel, number / vectors) +
             (tile.line * blockColumns() + tile.column + number % vectors * width);
    };
    if (schedule.prefetches)
      prefetch(tile, pass);
    Vals own = accumulate(tile);
    auto addEarlier = [&] {
      Vals totals = own;
      for (int64_t number = 0; number < std::ssize(own); ++number)
        totals[number] = partial(number).loadVector(whole) + own[number];
      return totals;
    };
    Vals totals = k.branch(k.less(0, pass), addEarlier, [&] { return own; });
    auto keep = [&] {
      for (int64_t number = 0; number < std::ssize(totals); ++number)
        partial(number).storeVector(totals[number], whole);
    };
    auto store = [&](const Index &row, int64_t vector, Val total) {
      Lanes lanes = Lanes::upTo(width, tile.columns - vector * width);
      storeFloatTotals(k, op, inResult(tile, row, vector * width + lanes.index()), total, lanes);
    };
    k.when(schedule.crossesLines ? k.boolean(true) : k.less(pass, passes - 1), keep,
           [&] { finishRows(k, totals, vectors, isHeavy(op.getElementRegion()), store); });
  }

  KernelBuilder &k;
  graph::ProducerOp op;
  const PlanarShape &shape;
  const PlanarSchedule &schedule;
  int64_t width;
  Pointer widened;
  PlanarSlab slab;
  Index blockNumber;
  int64_t passes;
  graph::Combiner combiner;
  BlockedSum sum;
  int64_t channelFloats;
  Pointer sums;
  /// The input channels of the present pass.
  Index firstInput;
  Index inputs;
};

} // namespace

void generatePlanar(graph::ProducerOp op, const PlanarSchedule &schedule, const InstructionSet &isa,
                    PlanBuilder &plan) {
  PlanarShape shape(windowShapeOf(op), llvm::isa<graph::PoolOp>(*op));
  std::optional<PackedOperand> compressed;
  if (shape.hasCompressedFilter) {
    ArrayRef<int64_t> sizes = graph::shapeOf(op->getOperand(1));
    compressed.emplace(plan, op, isa, op->getOperand(1),
                       PanelLayout{1, product(sizes.drop_front()), sizes.front(), isa.lanes},
                       [&](const Index &, const Index &step, const Index &output) {
                         return joined(output, delinearize(step, sizes.drop_front()));
                       });
  }
  KernelBuilder k(plan, op, shape.isPool ? "planar_pool" : "planar_conv");
  Pointer widened = compressed ? compressed->in(k) : Pointer();
  Shape counts = schedule.blockCounts(shape, isa.lanes);
  shareItems(k, "block", product(counts), schedule.tasks, [&](const Index &number) {
    BlockEmitter(k, op, shape, schedule, isa.lanes, widened, number).emit();
  });
  k.launch();
}

} // namespace castnn::cpu
