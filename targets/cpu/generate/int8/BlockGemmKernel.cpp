// Each lane of a vector is a column. The products of a chunk are summed in integers, scaled, and
// added to floats, in the same order for any number of rows.
#include "targets/cpu/generate/int8/BlockGemmKernel.h"

#include "compiler/generate/ScalarRegion.h"
#include "targets/cpu/generate/int8/BlockPanels.h"
#include "targets/cpu/generate/int8/EpiloguePrefetch.h"
#include "targets/cpu/generate/int8/QuantizedRows.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// Where row `number` of a run is among those of the bound.
Index liveRow(KernelBuilder &k, graph::MatMulOp op, const Index &number) {
  return k.delinearize(number, graph::boxOf(op).dropBack(1))[0];
}

class BlockGemm {
public:
  BlockGemm(KernelBuilder &k, graph::MatMulOp op, const BlockGemmSchedule &schedule,
            const InstructionSet &isa, const QuantizedRows &rows)
      : k(k), op(op), schedule(schedule), shape(schedule.shape), isa(isa), rows(rows),
        panels(k, op.getRhs(), schedule, isa), whole(Lanes::full(isa.lanes)),
        zeros(k.floating(0, VectorType::get(isa.lanes, k.f32()))),
        steps(shape.chunkDepth() / blockGemmStep) {}

  /// The codes go from memory to the multipliers, and the sums stay in registers.
  void multiplyRow(const Index &panel) {
    int64_t vectors = schedule.panelWidth / isa.lanes;
    auto addChunk = [&](const Index &chunk, const Vals &earlier) {
      panels.prefetch(panel, chunk);
      Vals sums = earlier;
      auto placeOf = [&](int64_t vector) { return Place{panel, chunk, vector * isa.lanes}; };
      Index position = rows.positionOf(0, chunk, 0);
      for (int64_t plane = 0; plane < shape.planes(); ++plane) {
        Vals products = multiplyTile(position, 1, vectors, [&](int64_t step, int64_t vector) {
          return panels.codes(placeOf(vector), plane, step);
        });
        for (int64_t vector = 0; vector < vectors; ++vector)
          sums[vector] = addScaled(products[vector], position, placeOf(vector), plane,
                                   panels.scales(placeOf(vector), plane), sums[vector]);
      }
      return sums;
    };
    Vals sums = k.loop({"chunk", 0, shape.chunks()}, Vals(vectors, zeros), addChunk);
    forColumnsOf(panel, [&](int64_t columns) {
      finishRows(k, Vals(ArrayRef(sums).take_front(ceilDiv(columns, isa.lanes))),
                 ceilDiv(columns, isa.lanes), isHeavy(op.getEpilogue()),
                 [&](const Index &, int64_t vector, Val sum) {
                   finish(0, panel * schedule.panelWidth + vector * isa.lanes, sum,
                          Lanes::upTo(isa.lanes, columns - vector * isa.lanes));
                 });
    });
  }

  /// The codes of a chunk are unpacked once for the `count` rows of a block, whose sums wait in
  /// scratch.
  void multiplyBlock(const Index &panel, const Index &block, const Index &count) {
    Pointer sums = k.scratch("sums", k.f32(), schedule.blockRows * schedule.panelWidth);
    Index tiles = (count + (schedule.tileRows - 1)) / schedule.tileRows;
    k.loop({"vector", 0, tiles * (schedule.tileRows * schedule.panelWidth / isa.lanes)},
           [&](const Index &vector) { (sums + vector * isa.lanes).storeVector(zeros, whole); });
    int64_t strips = schedule.panelWidth / schedule.stripWidth;
    int64_t rowsPerStrip = ceilDiv(schedule.blockRows, shape.chunks() * strips);
    k.loop({"chunk", 0, shape.chunks()}, [&](const Index &chunk) {
      panels.prefetch(panel, chunk);
      k.loop({"strip", 0, strips}, [&](const Index &strip) {
        Index first = (chunk * strips + strip) * rowsPerStrip;
        k.loop({"row", first, k.min(first + rowsPerStrip, count)},
               [&](const Index &row) { prefetchRow(block * schedule.blockRows + row, panel); });
        for (int64_t plane = 0; plane < shape.planes(); ++plane)
          addStrip({panel, chunk, strip * schedule.stripWidth}, plane, block, tiles, sums);
      });
    });
    forColumnsOf(panel, [&](int64_t columns) {
      k.loop({"row", 0, count}, [&](const Index &row) {
        auto finishVector = [&](const Index &column, Lanes lanes) {
          finish(block * schedule.blockRows + row, panel * schedule.panelWidth + column,
                 (sums + (row * schedule.panelWidth + column)).loadVector(whole), lanes);
        };
        forEachVector(k, "vector", columns, isa.lanes, finishVector, 0, 1,
                      isHeavy(op.getEpilogue()));
      });
    });
  }

private:
  using Place = BlockPanels::Place;

  void addStrip(const Place &strip, int64_t plane, const Index &block, const Index &tiles,
                const Pointer &sums) {
    int64_t vectors = schedule.stripWidth / isa.lanes;
    auto placeOf = [&](const Index &vector) {
      return Place{strip.panel, strip.chunk, strip.column + vector * isa.lanes};
    };
    Pointer unpacked =
        k.scratch("unpacked", k.ir().getI8Type(), shape.chunkDepth() * schedule.stripWidth);
    auto codesAt = [&](int64_t step, const Index &vector) {
      return unpacked + (vector + step * vectors) * (isa.lanes * blockGemmStep);
    };
    // Were this unrolled, GCC would pass the codes on to the tiles in registers, and spill them.
    k.loop({"vector", 0, vectors}, [&](const Index &vector) {
      // The steps of a word share its load, as long as no store comes between.
      Vals codes;
      for (int64_t step = 0; step < steps; ++step)
        codes.push_back(panels.codes(placeOf(vector), plane, step));
      for (int64_t step = 0; step < steps; ++step)
        codesAt(step, vector).storeGroups(codes[step]);
    });
    Vals scales;
    for (int64_t vector = 0; vector < vectors; ++vector)
      scales.push_back(panels.scales(placeOf(vector), plane).named("scale"));
    k.loop({"tile", 0, tiles}, [&](const Index &tile) {
      Index first = tile * schedule.tileRows;
      Index position = rows.positionOf(block, strip.chunk, first);
      Vals products =
          multiplyTile(position, schedule.tileRows, vectors, [&](int64_t step, int64_t vector) {
            return codesAt(step, vector).loadGroups(stepType(k, isa.lanes));
          });
      for (int64_t row = 0; row < schedule.tileRows; ++row) {
        Pointer at = sums + ((first + row) * schedule.panelWidth + strip.column);
        Vals totals;
        for (int64_t vector = 0; vector < vectors; ++vector)
          totals.push_back(addScaled(products[row * vectors + vector], position + row,
                                     placeOf(vector), plane, scales[vector],
                                     (at + vector * isa.lanes).loadVector(whole)));
        for (int64_t vector = 0; vector < vectors; ++vector)
          (at + vector * isa.lanes).storeVector(totals[vector], whole);
      }
    });
  }

  /// The products of `count` chunks from `position` on with `codesOf`, row by row. A lane holds its
  /// sum in two int16.
  Vals multiplyTile(const Index &position, int64_t count, int64_t vectors,
                    function_ref<Val(int64_t step, int64_t vector)> codesOf) {
    bool byLane = isa.int8().byLane;
    Val empty = k.integer(0, VectorType::get({isa.lanes, 2}, k.ir().getI16Type()));
    Vals halves(count * vectors, empty);
    Vals factors(count);
    for (int64_t step = 0; step < steps; ++step) {
      Vals codes(vectors);
      for (int64_t row = 0; row < count; ++row) {
        if (!byLane || step % isa.lanes == 0)
          factors[row] = (rows.valuesAt(position + row) + step * blockGemmStep)
                             .loadGroups(stepType(k, isa.lanes), /*splat=*/!byLane)
                             .named("a");
        for (int64_t vector = 0; vector < vectors; ++vector) {
          if (row == 0)
            codes[vector] = codesOf(step, vector).named("b");
          Val &sum = halves[row * vectors + vector];
          sum = k.create<kernel::DotOp>(
              sum.type(), factors[row].get(), codes[vector].get(), sum.get(),
              byLane ? k.ir().getI64IntegerAttr(step % isa.lanes) : IntegerAttr());
        }
      }
    }
    return halves;
  }

  /// Adds what `multiplyTile` gave for the chunk at `position` to `sum`.
  Val addScaled(Val halves, const Index &position, const Place &place, int64_t plane, Val scales,
                Val sum) {
    Val none = k.integer(0, VectorType::get(isa.lanes, k.ir().getI32Type()));
    Val products = convert(k.create<kernel::DotOp>(none.type(), halves.get(), halves.like(1).get(),
                                                   none.get(), IntegerAttr()),
                           k.f32());
    if (plane == shape.planes() - 1)
      products = panels.centered(products, place, rows.sumAt(position));
    return addProduct(products, scales * rows.scaleAt(position), sum);
  }

  /// Calls `body` with the columns that `panel` has; the last may have fewer.
  void forColumnsOf(const Index &panel, function_ref<void(int64_t columns)> body) {
    k.when(
        k.less(panel, shape.columns / schedule.panelWidth), [&] { body(schedule.panelWidth); },
        [&] {
          if (int64_t rest = shape.columns % schedule.panelWidth)
            body(rest);
        });
  }

  void prefetchRow(const Index &row, const Index &panel) {
    for (int64_t column = 0; column < schedule.panelWidth; column += cacheLineFloats)
      prefetchEpilogue(k, op, {liveRow(k, op, row), panel * schedule.panelWidth + column});
  }

  void finish(const Index &row, const Index &column, Val sums, Lanes lanes) {
    storeElements(k, op, {liveRow(k, op, row), column + lanes.index()}, sums, lanes);
  }

  KernelBuilder &k;
  graph::MatMulOp op;
  const BlockGemmSchedule &schedule;
  const BlockGemmShape &shape;
  const InstructionSet &isa;
  const QuantizedRows &rows;
  BlockPanels panels;
  Lanes whole;
  Val zeros;
  /// In a chunk.
  int64_t steps;
};

} // namespace

/// Past the last row of a run, the tile repeats that one.
static void quantizeTile(KernelBuilder &k, graph::MatMulOp op, const BlockGemmSchedule &schedule,
                         const InstructionSet &isa, const QuantizedRows &rows, const Index &tile) {
  Index last = k.max(k.size(schedule.shape.liveRows) - 1, 0);
  auto source = [&](const Index &row, const Index &depth) {
    return k.at(op.getLhs(), {liveRow(k, op, k.min(row, last)), depth});
  };
  rows.fill(k, isa.lanes, source, tile * schedule.tileRows, schedule.tileRows,
            BlockPanels::sumFactor(op.getRhs()));
}

void generateBlockGemm(graph::MatMulOp op, const BlockGemmSchedule &schedule,
                       const InstructionSet &isa, PlanBuilder &plan) {
  const BlockGemmShape &shape = schedule.shape;
  mlir::Builder types(op.getContext());
  int64_t valueCount = QuantizedRows::chunksFor(schedule) * shape.chunkDepth();
  int64_t numberCount = QuantizedRows::chunksFor(schedule) * QuantizedRows::numbersPerChunk;

  // For a single tile, a launch would take longer than each thread does to round it for itself.
  bool isOneTile = shape.rows <= schedule.tileRows;
  OpBuffer values;
  OpBuffer numbers;
  if (!isOneTile) {
    values = plan.opWorkspace().reserve("values", types.getI8Type(), valueCount);
    numbers = plan.opWorkspace().reserve("numbers", types.getF32Type(), numberCount);
    KernelBuilder k(plan, op, "quantize");
    QuantizedRows rows(schedule, k.opBuffer(values), k.opBuffer(numbers));
    forEachItem(k, "tile", ceilDiv(shape.liveRows, schedule.tileRows),
                real(schedule.tileRows * shape.depth),
                [&](const Index &tile) { quantizeTile(k, op, schedule, isa, rows, tile); });
    k.launch();
  }

  KernelBuilder k(plan, op, "matmul");
  SizeExpr blocks = max(ceilDiv(shape.liveRows, schedule.blockRows), 1);
  auto [part, block] = k.split(k.task(blocks * schedule.columnTasks), blocks);
  QuantizedRows rows(
      schedule, isOneTile ? k.scratch("values", types.getI8Type(), valueCount) : k.opBuffer(values),
      isOneTile ? k.scratch("numbers", k.f32(), numberCount) : k.opBuffer(numbers));
  if (isOneTile)
    k.when(~k.follows(), [&] { quantizeTile(k, op, schedule, isa, rows, 0); });

  BlockGemm gemm(k, op, schedule, isa, rows);
  Index liveRows = k.size(shape.liveRows);
  Index count = k.max(k.min(liveRows - block * schedule.blockRows, schedule.blockRows), 0);
  Span panels = shareOf(part, schedule.columnTasks, schedule.panels());
  auto forEachPanel = [&](function_ref<void(const Index &)> body) {
    k.loop({"panel", panels.begin, panels.end},
           [&](const Index &panel) { body(k.bind(k.value(panel), 0, schedule.panels() - 1)); });
  };
  k.when(
      k.less(0, liveRows) & k.less(liveRows, 2),
      [&] { forEachPanel([&](const Index &panel) { gemm.multiplyRow(panel); }); },
      [&] { forEachPanel([&](const Index &panel) { gemm.multiplyBlock(panel, block, count); }); });
  k.launch();
}

} // namespace castnn::cpu
