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

class BlockEmitter {
public:
  /// `block` has the indices of `PlanarSchedule::blockCounts`.
  BlockEmitter(KernelBuilder &k, graph::ProducerOp op, const PlanarShape &shape,
               const PlanarSchedule &schedule, int64_t lanes, const Pointer &widened,
               ArrayRef<Index> block)
      : k(k), op(op), shape(shape), schedule(schedule), width(lanes), widened(widened),
        slab(k, op, shape, schedule, lanes), image(block[0]), group(block[1]),
        corner(block.drop_front(2).drop_back()), firstOutput(block.back() * schedule.blockOutputs),
        passes(ceilDiv(shape.inputChannels, schedule.blockInputs)),
        combiner(shape.isPool ? cast<graph::PoolOp>(*op).getCombiner() : graph::Combiner::Sum),
        sum(shape.isPool ? BlockedSum::ofReduction(combiner, k.f32())
                         : BlockedSum::ofProducts(k.f32())) {
    corner.end()[-2] = corner.end()[-2] * schedule.blockLines;
    corner.back() = corner.back() * blockColumns();
    if (passes > 1)
      partialSums = k.scratch("partial", k.f32(),
                              schedule.blockOutputs * schedule.blockLines * blockColumns());
  }

  void emit() {
    Index lines = k.min(schedule.blockLines, shape.down().output - corner.end()[-2]);
    k.loop({"pass", 0, passes}, [&](const Index &pass) {
      firstInput = pass * schedule.blockInputs;
      inputs = k.min(schedule.blockInputs, shape.inputChannels - firstInput);
      slab.copy(image, group * shape.inputChannels + firstInput, inputs, corner);
      auto emitChannels = [&](const Index &channel, int64_t channels) {
        k.loop({"line", 0, lines}, [&](const Index &line) {
          forEachPiece(k, "tile", corner.back(), blockColumns(), shape.along().output,
                       schedule.tileVectors * width, [&](const Index &column, int64_t columns) {
                         emitTile({channel, channels, line, column, columns}, pass);
                       });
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
      Index row = (tile.channel * schedule.blockLines + tile.line * tile.channels) * blockColumns();
      return partialSums + (row + tile.column * tile.channels + number * width);
    };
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
      Indices position = corner;
      position.end()[-2] += tile.line;
      position.back() += tile.column + vector * width + lanes.index();
      position = unjoined(shape, position, op.getTensorType().getShape().drop_back());
      storeFloatTotals(k, op, joined(joined(image, position), resultChannel(tile, row)), total,
                       lanes);
    };
    k.when(k.less(pass, passes - 1), keep,
           [&] { finishRows(k, totals, vectors, isHeavy(op.getElementRegion()), store); });
  }

  KernelBuilder &k;
  graph::ProducerOp op;
  const PlanarShape &shape;
  const PlanarSchedule &schedule;
  int64_t width;
  Pointer widened;
  PlanarSlab slab;
  Index image;
  Index group;
  Indices corner;
  Index firstOutput;
  int64_t passes;
  graph::Combiner combiner;
  BlockedSum sum;
  Pointer partialSums;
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
    BlockEmitter(k, op, shape, schedule, isa.lanes, widened, delinearize(number, counts)).emit();
  });
  k.launch();
}

} // namespace castnn::cpu
