// The terms are seen as matrices, whose columns are results and whose rows are combined. Small ones
// are walked down in strips that stay in registers. Large ones are read in the order of memory, a
// few rows at a time, into a block of accumulators that stays in the first cache.
#include "targets/cpu/generate/ReduceColumns.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/BlockedSum.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/ReducedTerms.h"
#include "targets/cpu/generate/Strides.h"
#include "targets/cpu/schedule/Tasks.h"

using namespace mlir;

namespace castnn::cpu {

/// Whether the first dimension holds two reductions of the same elements, such as their sum and the
/// sum of their squares.
static bool startsWithPair(graph::ReduceOp op) {
  WalkResult result = op.getBody().walk([](Operation *inner) {
    auto read = dyn_cast<graph::ReadOp>(inner);
    return isa<graph::GatherOp>(inner) || (read && read.getMap().isFunctionOfDim(0))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return op.getType().getDimSize(0) == 2 && graph::boxOf(op).slice(0, 1).isFull() &&
         !result.wasInterrupted();
}

namespace {

class ColumnReducer {
public:
  ColumnReducer(graph::ReduceOp op, size_t dim, const InstructionSet &isa, PlanBuilder &plan)
      : op(op), isa(isa), plan(plan), width(isa.lanes), extents(graph::limitsOf(op)),
        type(accumulatorType(op)), sum(BlockedSum::ofReduction(accumulatorCombiner(op), type)) {
    Box box = graph::boxOf(op).slice(0, static_cast<int64_t>(dim) + 1);
    size_t merged = mergeableDims(op.getBody(), dim + 1, gaplessDims(box));
    matrices = box.dropBack(static_cast<int64_t>(merged));
    columns = box.takeBack(static_cast<int64_t>(merged));
    columnCount = product(columns.shape());
  }

  void generate() {
    // So many rows are as many streams, which a core's prefetcher follows.
    constexpr int64_t fewRows = 8;
    int64_t rows = product(op.getExtents());
    bool isPair = matrices.rank() > 0 && startsWithPair(op);
    bool isLarge = matrices.count().typical() * columnCount * rows * graph::elementBytes(type) >
                   isa.privateCacheBytes;
    if (extents.isFull() && columns.isFull() && rows > fewRows && (isPair || isLarge))
      return stream(rows, isPair ? 2 : 1);
    KernelBuilder k(plan, op, "reduce");
    walkStrips(k, extents, cyclesPerResult(op),
               [&](const Indices &matrix, const Indices &row, const Index &column, Lanes lanes) {
                 return termAt(k, matrix, row, column, lanes);
               });
  }

private:
  using Term =
      function_ref<Val(const Indices &matrix, const Indices &row, const Index &column, Lanes)>;

  Indices resultAt(const Indices &matrix, const Index &column, Lanes lanes) {
    Indices at = joined(matrix, delinearize(column + lanes.index(), columns.shape()));
    at.resize(op.getType().getRank());
    return at;
  }

  Val termAt(KernelBuilder &k, const Indices &matrix, const Indices &row, const Index &column,
             Lanes lanes) {
    return emitTerm(k, op, joined(resultAt(matrix, column, lanes), row), lanes);
  }

  Val identityIn(KernelBuilder &k) {
    return identityOf(k, accumulatorCombiner(op), VectorType::get(width, type));
  }

  void walkStrips(KernelBuilder &k, const Box &rows, double cyclesPerVector, Term term) {
    constexpr int64_t stripVectors = 4;
    int64_t stripWidth = stripVectors * width;
    SizeExpr strips = ceilDiv(columns.reach(), stripWidth);
    Val identity = identityIn(k);

    auto emitStrip = [&](const Indices &matrix, const Index &first, int64_t count) {
      auto lanesOf = [&](int64_t vector) { return Lanes::upTo(width, count - vector * width); };
      auto addRow = [&](const Indices &row, Vals partial) {
        for (int64_t vector = 0; vector * width < count; ++vector)
          partial[vector] = combine(accumulatorCombiner(op), partial[vector],
                                    term(matrix, row, first + vector * width, lanesOf(vector)));
        return partial;
      };
      Vals start(ceilDiv(count, width), identity);
      Vals totals = sum.loopNest(k, "r", k.sizesOf(rows), 1, start, addRow);
      for (int64_t vector = 0; vector * width < count; ++vector)
        storeTotal(k, op, resultAt(matrix, first + vector * width, lanesOf(vector)), totals[vector],
                   lanesOf(vector));
    };
    auto emitItem = [&](const Index &item) {
      auto [number, strip] = k.split(item, strips);
      Indices matrix = k.delinearize(number, matrices);
      int64_t rest = columnCount % stripWidth;
      k.when(
          k.less(strip, columnCount / stripWidth),
          [&] { emitStrip(matrix, strip * stripWidth, stripWidth); },
          [&] { emitStrip(matrix, columnCount - rest, rest); });
    };
    forEachItem(k, "strip", matrices.count() * strips, cyclesPerVector * stripVectors, emitItem,
                rows.count());
    k.launch();
  }

  /// Combines `count` rows from `first` on among themselves, pairwise.
  Val combineRows(KernelBuilder &k, const Indices &matrix, const Index &first, int64_t count,
                  const Index &column, Lanes lanes) {
    if (count == 1)
      return termAt(k, matrix, delinearize(first, op.getExtents()), column, lanes);
    Val front = combineRows(k, matrix, first, count / 2, column, lanes);
    return combine(accumulatorCombiner(op), front,
                   combineRows(k, matrix, first + count / 2, count - count / 2, column, lanes));
  }

  /// Into how many parts `rows` are cut: so many that sums are short, and that threads have work.
  int64_t partsOf(int64_t rows, int64_t runRows, int64_t items) {
    constexpr int64_t leastRows = 128;
    int64_t runs = ceilDiv(rows, runRows);
    int64_t needed = sum.fitsOneBlock(runs + runRows) ? 1 : ceilDiv(runs, sum.blockTerms());
    double cycles = cyclesPerResult(op) * real(op.getType().getNumElements()) / real(width);
    return std::max(needed, std::min(ceilDiv(taskCountFor(cycles), items), rows / leastRows));
  }

  /// `siblings` matrices, which the first dimension numbers, share each pass over the elements.
  void stream(int64_t rows, int64_t siblings) {
    constexpr int64_t mostColumns = 1024;
    int64_t blocks = ceilDiv(columnCount, mostColumns);
    int64_t blockWidth = roundUp(ceilDiv(columnCount, blocks), width);
    blocks = ceilDiv(columnCount, blockWidth);
    // A narrow block has few accumulators, each of which waits for its last store.
    int64_t runRows = blockWidth > 2 * width || isHeavy(op.getBody()) ? 4 : 8;
    Box passes = matrices.slice(siblings > 1 ? 1 : 0, matrices.rank());
    int64_t parts = partsOf(rows, runRows, passes.count().max() * blocks);
    int64_t runs = rows / runRows;

    Shape partialShape = matrices.shape();
    partialShape.append({parts, blocks * blockWidth});
    OpBuffer partials;
    if (parts > 1)
      partials = plan.opWorkspace().reserve("partials", type, product(partialShape));
    auto partialAt = [&](const Indices &matrix, const Index &part, const Index &column) {
      return linearize(joined(matrix, {part, column}), partialShape);
    };

    KernelBuilder k(plan, op, "reduce");
    Pointer memory =
        parts > 1 ? k.opBuffer(partials) : k.scratch("totals", type, siblings * blockWidth);
    Lanes whole = Lanes::full(width);
    auto emitItem = [&](const Index &item) {
      Indices pass = k.delinearize(item / (parts * blocks), passes);
      Index part = item / blocks % parts;
      ChannelBlock block{item % blocks, blockWidth};
      // Stores come last, so that the siblings can share their loads.
      auto update = [&](function_ref<Val(const Indices &, const Index &, Lanes, Pointer)> body) {
        forEachVectorOf(k, block, columnCount, width, [&](const Index &column, Lanes lanes) {
          SmallVector<std::pair<Pointer, Val>> updates;
          for (int64_t sibling = 0; sibling < siblings; ++sibling) {
            Indices matrix = siblings > 1 ? inserted(pass, 0, sibling) : pass;
            Pointer total = memory + (parts > 1 ? partialAt(matrix, part, column)
                                                : column + (sibling - block.number) * blockWidth);
            updates.emplace_back(total, body(matrix, column, lanes, total));
          }
          for (auto &[total, value] : updates)
            if (value)
              total.storeVector(value, whole);
        });
      };
      auto addRows = [&](const Index &first, int64_t count) {
        update([&](const Indices &matrix, const Index &column, Lanes lanes, const Pointer &total) {
          Val terms = combineRows(k, matrix, first, count, column, lanes);
          return combine(accumulatorCombiner(op), total.loadVector(whole), terms);
        });
      };

      update([&](const Indices &, const Index &, Lanes, const Pointer &) { return identityIn(k); });
      Span own = shareOf(part, parts, runs);
      k.loop({"run", own.begin, own.end}, [&](const Index &run) {
        addRows(k.bind(k.value(run), 0, runs - 1) * runRows, runRows);
      });
      k.when(k.less(parts - 2, part), [&] {
        k.loop({"r", runs * runRows, rows}, [&](const Index &row) { addRows(row, 1); });
      });
      if (parts == 1)
        update([&](const Indices &matrix, const Index &column, Lanes lanes, const Pointer &total) {
          storeTotal(k, op, resultAt(matrix, column, lanes), total.loadVector(whole), lanes);
          return Val();
        });
    };
    forEachItem(k, "block", passes.count() * parts * blocks,
                cyclesPerResult(op) * real(siblings * blockWidth) / real(width * parts), emitItem);
    k.launch();
    if (parts == 1)
      return;

    KernelBuilder join(plan, op, "reduce_parts");
    Pointer joinedMemory = join.opBuffer(partials);
    walkStrips(join, Box(ArrayRef(parts)), real(parts),
               [&](const Indices &matrix, const Indices &part, const Index &column, Lanes) {
                 return (joinedMemory + partialAt(matrix, part[0], column)).loadVector(whole);
               });
  }

  graph::ReduceOp op;
  const InstructionSet &isa;
  PlanBuilder &plan;
  int64_t width;
  Box extents;
  Type type;
  BlockedSum sum;
  /// The result's dimensions that number the matrices, and those that are their columns.
  Box matrices;
  Box columns;
  int64_t columnCount;
};

} // namespace

void reduceColumns(graph::ReduceOp op, size_t dim, const InstructionSet &isa, PlanBuilder &plan) {
  ColumnReducer(op, dim, isa, plan).generate();
}

} // namespace castnn::cpu
