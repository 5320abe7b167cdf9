#include "targets/cpu/generate/gemm/TypedGemmKernel.h"

#include "compiler/generate/PackOnce.h"
#include "compiler/generate/ScalarRegion.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/gemm/PackedOperand.h"

#include <cstring>

using namespace mlir;

namespace castnn::cpu {
namespace {

using enum TypedGemmSchedule::Panels;

HostTensor packAsStored(Value tensor, const PanelLayout &layout, MatrixSource source) {
  auto [elements, offsets] = ConstantMatrices(tensor, layout, source);
  int64_t bytes = graph::elementBytes(elements.elementType());
  HostTensor packed = HostTensor::zeros(elements.type().clone({layout.size()}));
  const char *from = elements.bytes().data();
  char *to = packed.mutableValues().data();
  for (int64_t batch : offsets.batches)
    for (int64_t first = 0; first < layout.columns; first += layout.width)
      for (int64_t depth : offsets.rows)
        for (int64_t column = first; column < first + layout.width; ++column, to += bytes)
          if (column < layout.columns)
            std::memcpy(to, from + (batch + depth + offsets.columns[column]) * bytes, bytes);
  return packed;
}

/// An item is a block of the result. Each tile of rows passes over a block of the right operand,
/// which stays in cache. The sums wait in scratch from one block of the depth to the next.
class TypedGemm {
public:
  TypedGemm(graph::MatMulOp op, const TypedGemmSchedule &schedule, int64_t lanes, PlanBuilder &plan)
      : k(plan, op, "matmul"), op(op), schedule(schedule), whole(Lanes::full(lanes)),
        element(graph::typeOf(op.getRhs()).getElementType()), distinct(op.getRhs()),
        layout(distinct.layout(schedule.stripWidth)),
        rows(graph::boxOf(op).dropBack(1).takeBack(1)) {}

  void emit() {
    Box box = graph::boxOf(op);
    Box batches = box.dropBack(2);
    SizeExpr strips = ceilDiv(box.takeBack(1).reach(), layout.width);
    SizeExpr rowBlocks = ceilDiv(rows.count(), schedule.blockRows);
    SizeExpr columnBlocks = ceilDiv(strips, schedule.blockStrips);
    bool isDeep = layout.depth > schedule.blockDepth;
    Pointer sums;
    if (isDeep || schedule.panels == InPlace)
      sums = k.scratch("sums", element,
                       (isDeep ? schedule.blockRows : schedule.tileRows) * blockWidth());
    if (schedule.panels == Stored)
      panels =
          k.weights(packOnce(op.getRhs(), "typed " + panelRecipe(op.getRhs(), layout, distinct),
                             [&] { return packAsStored(op.getRhs(), layout, distinct); }));
    else if (schedule.panels == PackedByTask)
      panels = k.scratch("panels", element, schedule.blockDepth * blockWidth());

    auto emitItem = [&](const Index &item) {
      auto [outer, columnBlock] = k.split(item, columnBlocks);
      auto [number, rowBlock] = k.split(outer, rowBlocks);
      batch = k.delinearize(number, batches);
      Index firstRow = rowBlock * schedule.blockRows;
      Index rowCount = k.min(k.size(rows.count()) - firstRow, schedule.blockRows);
      firstStrip = columnBlock * schedule.blockStrips;
      stripCount = k.min(k.size(strips) - firstStrip, schedule.blockStrips);
      Index depth = k.size(graph::limitsOf(op).count());
      // A depth of 0 still has its epilogue.
      k.loop({"block", 0, k.max(depth, 1), schedule.blockDepth}, [&](const Index &begin) {
        firstStep = begin;
        steps = k.min(depth - begin, schedule.blockDepth);
        if (schedule.panels == PackedByTask)
          packBlock();
        k.loop({"tile", 0, rowCount, schedule.tileRows}, [&](const Index &tile) {
          Index live = k.min(rowCount - tile, schedule.tileRows);
          if (!sums)
            return multiplyAndFinishTile(firstRow + tile, live);
          Pointer own = isDeep ? sums + tile * blockWidth() : sums;
          multiplyTile(firstRow + tile, own);
          k.when(k.less(depth - 1, begin + schedule.blockDepth),
                 [&] { finish(firstRow + tile, live, own); });
        });
      });
    };
    double cycles = real(schedule.blockRows * blockWidth()) * real(layout.depth) *
                    real(graph::elementBytes(element)) / real(2 * floatBytes * whole.width);
    forEachItem(k, "item", batches.count() * rowBlocks * columnBlocks, cycles, emitItem);
    k.launch();
  }

private:
  using LoadVector = function_ref<Val(const Index &step, int64_t column)>;

  int64_t blockWidth() const { return schedule.blockStrips * layout.width; }

  /// Gives `body` each strip of the block, with its first column and how many it has.
  void forEachStripOfColumns(function_ref<void(const Index &, const Index &, int64_t)> body) {
    Index wholeStrips = k.min(stripCount, layout.columns / layout.width - firstStrip);
    k.loop({"strip", 0, wholeStrips}, [&](const Index &strip) {
      body(strip, (firstStrip + strip) * layout.width, layout.width);
    });
    if (int64_t rest = layout.columns % layout.width)
      k.when(k.less(wholeStrips, stripCount),
             [&] { body(wholeStrips, layout.columns - rest, rest); });
  }

  /// The same with its vectors where the operand has them. Those past the last column are zeros.
  void forEachStrip(function_ref<void(const Index &strip, LoadVector)> body) {
    forEachStripOfColumns([&](const Index &strip, const Index &first, int64_t columns) {
      body(strip, [&](const Index &step, int64_t column) {
        if (column >= columns)
          return k.integer(0, VectorType::get(whole.width, element));
        Lanes lanes = Lanes::upTo(whole.width, columns - column);
        Indices at = joined(batch, {firstStep + step, first + column + lanes.index()});
        return broadcast(k.at(op.getRhs(), at).load(lanes), whole.width);
      });
    });
  }

  Pointer panelOf(const Index &strip) const {
    if (schedule.panels == PackedByTask)
      return panels + strip * schedule.blockDepth * layout.width;
    Index number = distinct.numberAt(batch) * layout.panels() + firstStrip + strip;
    return panels + (number * layout.depth + firstStep) * layout.width;
  }

  /// A few rows at a time, so that both the reads and the writes are runs.
  void packBlock() {
    constexpr int64_t rowsAtOnce = 8;
    k.loop({"rows", 0, steps, rowsAtOnce}, [&](const Index &first) {
      forEachStrip([&](const Index &strip, LoadVector load) {
        k.loop({"k", first, k.min(first + rowsAtOnce, steps)}, [&](const Index &step) {
          for (int64_t column = 0; column < layout.width; column += whole.width)
            (panelOf(strip) + step * layout.width + column).storeVector(load(step, column), whole);
        });
      });
    });
  }

  Index rowAt(const Index &number) {
    return k.delinearize(k.bind(k.value(number), 0, rows.count().max() - 1), rows)[0];
  }

  /// A tile that reaches past the last row computes that again.
  SmallVector<Pointer> rowsOfTile(const Index &firstRow) {
    SmallVector<Pointer> lhs;
    for (int64_t row = 0; row < schedule.tileRows; ++row) {
      Index number = rowAt(k.min(firstRow + row, k.size(rows.count()) - 1));
      lhs.push_back(k.at(op.getLhs(), joined(batch, {number, firstStep})).pinned("row"));
    }
    return lhs;
  }

  void multiplyTile(const Index &firstRow, const Pointer &sums) {
    SmallVector<Pointer> lhs = rowsOfTile(firstRow);
    int64_t vectors = layout.width / whole.width;
    if (schedule.panels == InPlace)
      return forEachStrip([&](const Index &strip, LoadVector load) {
        addToSums(multiply(lhs, load, vectors), sums + strip * layout.width);
      });
    k.loop({"strip", 0, stripCount}, [&](const Index &strip) {
      addToSums(multiplyPanel(lhs, strip, vectors), sums + strip * layout.width);
    });
  }

  /// With one block of the depth, the epilogue takes the accumulators from their registers.
  void multiplyAndFinishTile(const Index &firstRow, const Index &liveRows) {
    SmallVector<Pointer> lhs = rowsOfTile(firstRow);
    forEachStripOfColumns([&](const Index &strip, const Index &first, int64_t columns) {
      int64_t vectors = ceilDiv(columns, whole.width);
      auto finishVector = [&](const Index &row, int64_t vector, Val sum) {
        Lanes lanes = Lanes::upTo(whole.width, columns - vector * whole.width);
        Index column = first + vector * whole.width + lanes.index();
        storeElements(k, op, joined(batch, {rowAt(firstRow + row), column}), sum, lanes);
      };
      finishRows(k, multiplyPanel(lhs, strip, vectors), vectors, isHeavy(op.getEpilogue()),
                 finishVector, liveRows);
    });
  }

  Vals multiplyPanel(ArrayRef<Pointer> lhs, const Index &strip, int64_t vectors) {
    Pointer panel = panelOf(strip).pinned("panel");
    auto load = [&](const Index &step, int64_t column) {
      return (panel + step * layout.width + column).loadVector(whole);
    };
    return multiply(lhs, load, vectors);
  }

  /// The microkernel.
  Vals multiply(ArrayRef<Pointer> lhs, LoadVector load, int64_t vectors) {
    int64_t stride = stridesOf(op.getLhs()).back();
    auto addStep = [&](const Index &step, Vals accumulators) {
      Vals rhs;
      for (int64_t vector = 0; vector < vectors; ++vector)
        rhs.push_back(load(step, vector * whole.width));
      for (int64_t row = 0; row < schedule.tileRows; ++row) {
        Val factor = broadcast((lhs[row] + step * stride).load(), whole.width);
        for (int64_t vector = 0; vector < vectors; ++vector) {
          Val &sum = accumulators[row * vectors + vector];
          sum = sum.isFloat() ? addProduct(factor, rhs[vector], sum) : sum + factor * rhs[vector];
        }
      }
      return accumulators;
    };
    // Compilers would reorder the additions of integers, and run out of registers.
    int64_t unrolled = isa<FloatType>(element) && schedule.tileRows > 2 ? 4 : 1;
    Index runs = steps / unrolled;
    Vals totals(schedule.tileRows * vectors, k.integer(0, VectorType::get(whole.width, element)));
    totals = k.loop({"k", 0, runs}, totals, [&](const Index &run, Vals accumulators) {
      for (int64_t step = 0; step < unrolled; ++step)
        accumulators = addStep(run * unrolled + step, accumulators);
      return accumulators;
    });
    return k.loop({"k", runs * unrolled, steps}, totals, addStep);
  }

  void addToSums(const Vals &totals, const Pointer &sums) {
    int64_t vectors = layout.width / whole.width;
    auto store = [&](bool adds) {
      for (int64_t number = 0; number < std::ssize(totals); ++number) {
        Pointer at = sums + number / vectors * blockWidth() + number % vectors * whole.width;
        at.storeVector(adds ? totals[number] + at.loadVector(whole) : totals[number], whole);
      }
    };
    k.when(k.less(0, firstStep), [&] { store(true); }, [&] { store(false); });
  }

  void finish(const Index &firstRow, const Index &rowCount, const Pointer &sums) {
    Index first = firstStrip * layout.width;
    Index room = layout.columns - first;
    Length columns(k.min(stripCount * layout.width, room), room);
    k.loop({"row", 0, rowCount}, [&](const Index &number) {
      Index row = rowAt(firstRow + number);
      auto finishVector = [&](const Index &column, Lanes lanes) {
        storeElements(k, op, joined(batch, {row, first + column + lanes.index()}),
                      (sums + number * blockWidth() + column).loadVector(whole), lanes);
      };
      forEachVector(k, "column", columns, whole.width, finishVector);
    });
  }

  KernelBuilder k;
  graph::MatMulOp op;
  const TypedGemmSchedule &schedule;
  Lanes whole;
  Type element;
  DistinctMatrices distinct;
  PanelLayout layout;
  Box rows;
  Pointer panels;

  // The block that is being emitted.
  Indices batch;
  Index firstStrip;
  Index stripCount;
  Index firstStep;
  Index steps;
};

} // namespace

void generateTypedGemm(graph::MatMulOp op, const TypedGemmSchedule &schedule,
                       const InstructionSet &isa, PlanBuilder &plan) {
  TypedGemm(op, schedule, isa.lanes, plan).emit();
}

} // namespace castnn::cpu
