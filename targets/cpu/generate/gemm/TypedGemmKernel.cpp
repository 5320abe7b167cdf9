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

/// An item is a block of the result. Its sums wait in scratch, a strip after another, from one
/// block of the depth to the next.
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
    int64_t stripElements = schedule.blockRows * layout.width;
    bool isDeep = layout.depth > schedule.blockDepth;
    Pointer sums = k.scratch("sums", element, stripElements * (isDeep ? schedule.blockStrips : 1));
    if (schedule.panels == Stored)
      panels =
          k.weights(packOnce(op.getRhs(), "typed " + panelRecipe(op.getRhs(), layout, distinct),
                             [&] { return packAsStored(op.getRhs(), layout, distinct); }));
    else
      panels = k.scratch("panel", element, schedule.blockDepth * layout.width);

    auto emitItem = [&](const Index &item) {
      auto [outer, columnBlock] = k.split(item, columnBlocks);
      auto [number, rowBlock] = k.split(outer, rowBlocks);
      batch = k.delinearize(number, batches);
      firstRow = rowBlock * schedule.blockRows;
      rowCount = k.min(k.size(rows.count()) - firstRow, schedule.blockRows);
      Index firstStrip = columnBlock * schedule.blockStrips;
      Index stripCount = k.min(k.size(strips) - firstStrip, schedule.blockStrips);
      Index depth = k.size(graph::limitsOf(op).count());
      // A depth of 0 still has its epilogue.
      k.loop({"block", 0, k.max(depth, 1), schedule.blockDepth}, [&](const Index &begin) {
        firstStep = begin;
        steps = k.min(depth - begin, schedule.blockDepth);
        k.loop({"strip", 0, stripCount}, [&](const Index &strip) {
          Pointer own = isDeep ? sums + strip * stripElements : sums;
          emitStrip(firstStrip + strip, own, k.less(depth - 1, begin + schedule.blockDepth));
        });
      });
    };
    double cycles = real(stripElements * schedule.blockStrips) * real(layout.depth) *
                    real(graph::elementBytes(element)) / real(2 * floatBytes * whole.width);
    forEachItem(k, "item", batches.count() * rowBlocks * columnBlocks, cycles, emitItem);
    k.launch();
  }

private:
  using LoadVector = function_ref<Val(const Index &step, int64_t column)>;

  /// Gives `body` the first column of `strip`, and how many it has.
  void withColumns(const Index &strip, function_ref<void(const Index &, int64_t)> body) {
    int64_t rest = layout.columns % layout.width;
    k.when(
        k.less(strip, layout.columns / layout.width),
        [&] { body(strip * layout.width, layout.width); },
        [&] { body(layout.columns - rest, rest); });
  }

  /// Zeros past the last of `columns`.
  Val loadInPlace(const Index &step, const Index &first, int64_t column, int64_t columns) {
    if (column >= columns)
      return k.integer(0, VectorType::get(whole.width, element));
    Lanes lanes = Lanes::upTo(whole.width, columns - column);
    Pointer at =
        k.at(op.getRhs(), joined(batch, {firstStep + step, first + column + lanes.index()}));
    return broadcast(at.load(lanes), whole.width);
  }

  void emitStrip(const Index &strip, const Pointer &sums, Val isLast) {
    if (schedule.panels == InPlace) {
      withColumns(strip, [&](const Index &first, int64_t columns) {
        multiply(sums, [&](const Index &step, int64_t column) {
          return loadInPlace(step, first, column, columns);
        });
      });
    } else {
      Pointer panel = schedule.panels == Stored ? storedPanel(strip) : packedPanel(strip);
      multiply(sums, [&](const Index &step, int64_t column) {
        return (panel + step * layout.width + column).loadVector(whole);
      });
    }
    k.when(isLast, [&] {
      withColumns(strip,
                  [&](const Index &first, int64_t columns) { finish(sums, first, columns); });
    });
  }

  Pointer storedPanel(const Index &strip) {
    Index number = distinct.numberAt(batch) * layout.panels() + strip;
    return (panels + (number * layout.depth + firstStep) * layout.width).pinned("panel");
  }

  Pointer packedPanel(const Index &strip) {
    withColumns(strip, [&](const Index &first, int64_t columns) {
      k.loop({"k", 0, steps}, [&](const Index &step) {
        for (int64_t column = 0; column < layout.width; column += whole.width)
          (panels + step * layout.width + column)
              .storeVector(loadInPlace(step, first, column, columns), whole);
      });
    });
    return panels;
  }

  Index rowAt(const Index &number) {
    Index row = k.bind(k.value(firstRow + number), 0, rows.count().max() - 1);
    return k.delinearize(row, rows)[0];
  }

  void multiply(const Pointer &sums, LoadVector load) {
    int64_t vectors = layout.width / whole.width;
    int64_t stride = stridesOf(op.getLhs()).back();
    k.loop({"tile", 0, rowCount, schedule.tileRows}, [&](const Index &tile) {
      // A tile that reaches past the last row computes that again.
      SmallVector<Pointer> lhs;
      for (int64_t row = 0; row < schedule.tileRows; ++row)
        lhs.push_back(
            k.at(op.getLhs(), joined(batch, {rowAt(k.min(tile + row, rowCount - 1)), firstStep}))
                .pinned("row"));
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
      Vals zeros(schedule.tileRows * vectors, k.integer(0, VectorType::get(whole.width, element)));
      Vals totals = k.loop({"k", 0, steps}, zeros, addStep);
      auto store = [&](bool adds) {
        for (int64_t number = 0; number < std::ssize(totals); ++number) {
          Pointer at = sums + tile * layout.width + number * whole.width;
          at.storeVector(adds ? totals[number] + at.loadVector(whole) : totals[number], whole);
        }
      };
      k.when(k.less(0, firstStep), [&] { store(true); }, [&] { store(false); });
    });
  }

  void finish(const Pointer &sums, const Index &first, int64_t columns) {
    k.loop({"row", 0, rowCount}, [&](const Index &number) {
      Index row = rowAt(number);
      forEachVector(k, "column", columns, whole.width, [&](const Index &column, Lanes lanes) {
        storeElements(k, op, joined(batch, {row, first + column + lanes.index()}),
                      (sums + number * layout.width + column).loadVector(whole), lanes);
      });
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
  Index firstRow;
  Index rowCount;
  Index firstStep;
  Index steps;
};

} // namespace

void generateTypedGemm(graph::MatMulOp op, const TypedGemmSchedule &schedule,
                       const InstructionSet &isa, PlanBuilder &plan) {
  TypedGemm(op, schedule, isa.lanes, plan).emit();
}

} // namespace castnn::cpu
