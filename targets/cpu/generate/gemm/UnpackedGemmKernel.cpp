// The right operand streams by once, in the order in which it is stored. Each pass over a part of
// the depth adds its tiles to a block of sums in cache. With split-K, a second kernel joins those.
#include "targets/cpu/generate/gemm/UnpackedGemmKernel.h"

#include "compiler/generate/ScalarRegion.h"
#include "targets/cpu/generate/gemm/Gemm.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

struct Tile {
  Index firstRow;
  int64_t rows;
  Index firstColumn;
  int64_t columns;
};

/// Multiplies one block of columns into `sums`, whose rows are as wide as a block.
class BlockEmitter {
public:
  BlockEmitter(KernelBuilder &k, graph::MatMulOp op, const UnpackedGemmSchedule &schedule,
               int64_t lanes, Indices batch, const Index &block, Pointer sums)
      : k(k), op(op), schedule(schedule), shape(schedule.shape), whole(Lanes::full(lanes)),
        batch(std::move(batch)), origin(block * schedule.blockWidth),
        firstStrip(block * (schedule.blockWidth / schedule.stripWidth)), sums(std::move(sums)),
        zeros(k.floating(0, VectorType::get(lanes, k.f32()))) {}

  void emit(const Span &passes) {
    k.loop({"sum", 0, shape.rows * schedule.blockWidth, whole.width},
           [&](const Index &sum) { (sums + sum).storeVector(zeros, whole); });
    k.loop({"pass", passes.begin, passes.end}, [&](const Index &pass) {
      if (schedule.keepsRows)
        forEachRows([&](const Tile &rows) {
          forEachStrip(rows, [&](const Tile &tile) { emitTile(tile, pass); });
        });
      else
        forEachStrip({}, [&](const Tile &strip) {
          forEachRows([&](const Tile &tile) { emitTile(tile, pass); }, strip);
        });
    });
  }

private:
  using TileBody = function_ref<void(const Tile &)>;

  void forEachRows(TileBody body, const Tile &strip = {}) {
    forEachTile(k, schedule.tiling, {0, schedule.tiling.tiles},
                [&](const Index &, const Index &first, int64_t rows) {
                  body({first, rows, strip.firstColumn, strip.columns});
                });
  }

  void forEachStrip(const Tile &rows, TileBody body) {
    int64_t width = schedule.stripWidth;
    int64_t wholeStrips = shape.columns / width;
    Index end = firstStrip + schedule.blockWidth / width;
    k.loop({"strip", firstStrip, k.min(end, wholeStrips)},
           [&](const Index &strip) { body({rows.firstRow, rows.rows, strip * width, width}); });
    if (int64_t rest = shape.columns % width)
      k.when(k.less(wholeStrips, end),
             [&] { body({rows.firstRow, rows.rows, wholeStrips * width, rest}); });
  }

  Pointer lhs(const Index &row, const Index &depth) {
    return k.at(op.getLhs(), joined(batch, {row, depth}));
  }
  Pointer rhs(const Index &depth, const Index &column) {
    return k.at(op.getRhs(), joined(batch, {depth, column}));
  }
  Pointer sumAt(const Index &row, const Index &column) const {
    return sums + (row * schedule.blockWidth + column - origin);
  }
  /// With zeros in the unused lanes.
  Val load(const Pointer &elements, Lanes lanes) const {
    return fillUnused(broadcast(elements.load(lanes), lanes.width), lanes, zeros);
  }

  void emitTile(const Tile &tile, const Index &pass) {
    schedule.dots ? emitDots(tile, pass) : emitOuterProducts(tile, pass);
  }

  /// The hardware does not foresee a walk down many long rows.
  void prefetchNextStrips(const Tile &tile, const Index &depth) {
    for (int64_t column = 0; column < tile.columns; column += cacheLineFloats)
      (rhs(depth, tile.firstColumn + column) + (tile.columns + 2 * cacheLineFloats)).prefetch();
  }

  /// Only the first tile of a pass would wait for the right operand, and each for its own rows. So
  /// a step fetches one of those rows, and the tile's share of a row on the right, for the next
  /// pass.
  void prefetchNextPass(const Tile &tile, const Index &depth) {
    Index row = tile.firstRow + depth % tile.rows;
    (lhs(row, depth) + schedule.blockDepth * stridesOf(op.getLhs()).back()).prefetch();
    int64_t share = roundUp(ceilDiv(shape.columns, schedule.tiling.tiles), cacheLineFloats);
    Index number = (tile.firstRow + (schedule.tiling.height - 1)) / schedule.tiling.height;
    Pointer next = rhs(depth, 0) + schedule.blockDepth * stridesOf(op.getRhs()).end()[-2];
    for (int64_t column = 0; column < share; column += cacheLineFloats)
      (next + k.min(number * share + column, shape.columns - 1)).prefetch();
  }

  void emitOuterProducts(const Tile &tile, const Index &pass) {
    int64_t vectors = ceilDiv(tile.columns, whole.width);
    auto step = [&](const Index &depth, const Vals &before) {
      Vals weights;
      for (int64_t column = 0; column < tile.columns; column += whole.width) {
        Lanes lanes = Lanes::upTo(whole.width, tile.columns - column);
        Pointer elements = rhs(depth, tile.firstColumn + column + lanes.index());
        weights.push_back(broadcast(elements.load(lanes), whole.width));
      }
      if (!schedule.keepsRows && tile.rows > 2)
        prefetchNextStrips(tile, depth);
      constexpr int64_t manyPasses = 16;
      if (schedule.keepsRows && schedule.tiling.tiles > 1 && schedule.passes() >= manyPasses)
        prefetchNextPass(tile, depth);
      Vals after;
      for (int64_t row = 0; row < tile.rows; ++row) {
        Val factor = broadcast(lhs(tile.firstRow + row, depth).load(), whole.width);
        for (Val weight : weights)
          after.push_back(addProduct(factor, weight, before[after.size()]));
      }
      return after;
    };
    Index first = pass * schedule.blockDepth;
    Vals totals = k.loop({"k", first, k.min(first + schedule.blockDepth, shape.depth)},
                         Vals(tile.rows * vectors, zeros), step);
    for (int64_t number = 0; number < tile.rows * vectors; ++number) {
      Pointer sum = sumAt(tile.firstRow + number / vectors,
                          tile.firstColumn + number % vectors * whole.width);
      sum.storeVector(sum.loadVector(whole) + totals[number], whole);
    }
  }

  void emitDots(const Tile &tile, const Index &pass) {
    auto step = [&](const Index &first, Lanes lanes, Vals totals) {
      Index depth = first + lanes.index();
      Vals factors;
      for (int64_t row = 0; row < tile.rows; ++row)
        factors.push_back(load(lhs(tile.firstRow + row, depth), lanes));
      for (int64_t column = 0; column < tile.columns; ++column) {
        Val weights = load(rhs(depth, tile.firstColumn + column), lanes);
        for (int64_t row = 0; row < tile.rows; ++row) {
          Val &total = totals[row * tile.columns + column];
          total = addProduct(factors[row], weights, total);
        }
      }
      return totals;
    };
    int64_t perPass = schedule.blockDepth / whole.width;
    Vals totals =
        k.loop({"k", pass * perPass, k.min((pass + 1) * perPass, shape.depth / whole.width)},
               Vals(tile.rows * tile.columns, zeros), [&](const Index &vector, const Vals &before) {
                 return step(vector * whole.width, whole, before);
               });
    if (int64_t rest = shape.depth % whole.width)
      totals = k.branch(
          k.less(schedule.passes() - 2, pass),
          [&] { return step(shape.depth - rest, {whole.width, rest}, totals); },
          [&] { return totals; });
    for (int64_t number = 0; number < tile.rows * tile.columns; ++number) {
      Pointer sum =
          sumAt(tile.firstRow + number / tile.columns, tile.firstColumn + number % tile.columns);
      Val total = combineLanes(graph::Combiner::Sum, totals[number]);
      sum.store(sum.load() + total);
    }
  }

  KernelBuilder &k;
  graph::MatMulOp op;
  const UnpackedGemmSchedule &schedule;
  const GemmShape &shape;
  Lanes whole;
  Indices batch;
  /// The block's first column.
  Index origin;
  Index firstStrip;
  Pointer sums;
  Val zeros;
};

} // namespace

/// Adds the `parts` blocks of sums that start at `sums`, and hands them to the epilogue.
static void finishBlock(KernelBuilder &k, graph::MatMulOp op, const UnpackedGemmSchedule &schedule,
                        int64_t width, const Indices &batch, const Index &block,
                        const Pointer &sums) {
  const GemmShape &shape = schedule.shape;
  Lanes whole = Lanes::full(width);
  k.loop({"row", 0, shape.rows}, [&](const Index &row) {
    auto finish = [&](const Index &column, Lanes lanes) {
      Pointer first = sums + ((row - block) * schedule.blockWidth + column);
      Vals total = k.loop({"part", 1, schedule.depthParts}, {first.loadVector(whole)},
                          [&](const Index &part, const Vals &before) {
                            Pointer next = first + part * (shape.rows * schedule.blockWidth);
                            return Vals{before[0] + next.loadVector(whole)};
                          });
      storeElements(k, op, joined(batch, {row, column + lanes.index()}), total[0], lanes);
    };
    forEachVectorOf(k, {block, schedule.blockWidth}, shape.columns, width, finish);
  });
}

void generateUnpackedGemm(graph::MatMulOp op, const UnpackedGemmSchedule &schedule,
                          const InstructionSet &isa, PlanBuilder &plan) {
  Box batches = graph::boxOf(op).dropBack(2);
  SizeExpr blocks = ceilDiv(schedule.shape.sizes().columns, schedule.blockWidth);
  SizeExpr items = batches.count() * blocks;
  int64_t parts = schedule.depthParts;
  int64_t blockSize = schedule.shape.rows * schedule.blockWidth;
  OpBuffer partial;
  if (parts > 1)
    partial = plan.opWorkspace().reserve("partial", op.getComputedType(),
                                         items.max() * parts * blockSize);
  {
    KernelBuilder k(plan, op, "matmul");
    auto multiply = [&](const Index &item) {
      auto [matrix, block] = k.split(item / parts, blocks);
      Indices batch = k.delinearize(matrix, batches);
      Pointer sums = parts > 1 ? k.opBuffer(partial) + item * blockSize
                               : k.scratch("sums", k.f32(), blockSize);
      BlockEmitter(k, op, schedule, isa.lanes, batch, block, sums)
          .emit(shareOf(item % parts, parts, schedule.passes()));
      if (parts == 1)
        finishBlock(k, op, schedule, isa.lanes, batch, block, sums);
    };
    forEachItem(k, "block", items * parts, blockCycles(schedule, isa) / real(parts), multiply);
    k.launch();
  }
  if (parts == 1)
    return;
  KernelBuilder k(plan, op, "join");
  forEachItem(k, "block", items, real(parts * blockSize / isa.lanes), [&](const Index &item) {
    auto [matrix, block] = k.split(item, blocks);
    finishBlock(k, op, schedule, isa.lanes, k.delinearize(matrix, batches), block,
                k.opBuffer(partial) + item * (parts * blockSize));
  });
  k.launch();
}

} // namespace castnn::cpu
