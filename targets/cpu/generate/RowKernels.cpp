// Kernels that make a few passes over each row while it is in cache: softmax and the norms.
#include "compiler/expand/LogSoftmax.h"
#include "compiler/generate/RowDivisor.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Workload.h"
#include "compiler/rewrite/Regions.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/VectorMath.h"

#include <numeric>

using namespace mlir;

namespace castnn::cpu {
namespace {

/// The length of the runs of a row within which the epilogue divides no index, as those of one
/// channel in a GroupNorm. The whole row if they would be short.
int64_t runLengthOf(graph::ProducerOp op, int64_t width) {
  ArrayRef<int64_t> shape = op.getTensorType().getShape();
  int64_t length = shape.back();
  op.getElementRegion().walk([&](graph::ReadOp read) {
    Digits split = digitsOf(rootOffset(read.getTensor(), indicesOf(read)), shape);
    if (splitsIntoLongRuns(split))
      length = std::gcd(length, split.digits.back().size);
  });
  return length < width ? shape.back() : length;
}

/// One row of the operand of a softmax or a norm.
class Row {
public:
  using Element = function_ref<Val(const Index &, Lanes)>;

  Row(KernelBuilder &k, graph::ProducerOp op, Indices outer, const InstructionSet &isa)
      : k(k), op(op), outer(std::move(outer)), width(isa.lanes), cacheBytes(isa.privateCacheBytes),
        length(k, graph::limitsOf(op)) {}

  int64_t size() { return op.getTensorType().getShape().back(); }

  Val load(const Index &column, Lanes lanes) {
    return k.at(op->getOperand(0), joined(outer, column)).loadVector(lanes);
  }

  Val first() { return k.at(op->getOperand(0), joined(outer, Index(0))).load(); }

  /// Lets a pass that waits only for arithmetic fetch what the next two will wait for: this row's
  /// result, and the next row.
  void prefetch(const Index &column) {
    // Prefetches among the vectors of one trip would keep those from being interleaved.
    int64_t trip = 4 * width;
    int64_t bytes = graph::boxOf(op).count().typical() * floatBytes;
    if (bytes <= cacheBytes || 4 * size() * floatBytes > cacheBytes ||
        (column % trip).asConstant() != 0)
      return;
    Shape strides = stridesOf(op->getOperand(0));
    auto rowStride = std::find_if(strides.rbegin() + 1, strides.rend(), std::identity());
    for (int64_t line = 0; line < std::min(trip, size()); line += cacheLineFloats) {
      if (rowStride != strides.rend())
        (k.at(op->getOperand(0), joined(outer, column)) + (*rowStride + line)).prefetch();
      (k.at(op->getResult(0), joined(outer, column)) + line).prefetch();
    }
  }

  Val reduce(graph::Combiner combiner, Element element) {
    return reduceVectors(
        k, combiner, {}, length, width,
        [&](const Indices &, const Index &column, Lanes lanes) { return element(column, lanes); });
  }

  void store(Element element) {
    auto storeRun = [&](const Index &first, const Length &run) {
      auto storeAt = [&](const Index &offset, Lanes lanes) {
        Index column = first + offset;
        storeElements(k, op, joined(outer, column + lanes.index()), element(column, lanes), lanes);
      };
      forEachVector(k, "column", run, width, storeAt, 0, 1, isHeavy(op.getElementRegion()));
    };
    if (!isa<graph::NormOp>(*op))
      return storeRun(0, length);
    int64_t run = runLengthOf(op, width);
    k.loop({"run", 0, size() / run}, [&](const Index &number) { storeRun(number * run, run); });
  }

private:
  KernelBuilder &k;
  graph::ProducerOp op;
  Indices outer;
  int64_t width;
  int64_t cacheBytes;
  Length length;
};

} // namespace

static void generateRows(graph::ProducerOp op, const InstructionSet &isa, PlanBuilder &plan,
                         function_ref<void(KernelBuilder &, Row &)> body) {
  ArrayRef<int64_t> outer = op.getTensorType().getShape().drop_back();
  int64_t rows = product(outer);
  double cycles = real(workloadOf(op).flops) / real(rows * isa.lanes);
  KernelBuilder k(plan, op, op->getName().stripDialect());
  Box liveRows = graph::boxOf(op).dropBack(1);
  auto emitRow = [&](const Index &number) {
    Row row(k, op, k.delinearize(number, liveRows), isa);
    body(k, row);
  };
  forEachItem(k, "row", liveRows.count(), cycles, emitRow, graph::limitsOf(op).count());
  k.launch();
}

void generateSoftmax(graph::SoftmaxOp op, const InstructionSet &isa, PlanBuilder &plan) {
  // The kernel takes the logarithm, and leaves the rest to the epilogue.
  Operation *logarithm = logarithmOf(op);
  bool takesLogarithm = logarithm != nullptr;
  if (takesLogarithm) {
    logarithm->replaceAllUsesWith(logarithm->getOperands());
    logarithm->erase();
  }
  generateRows(op, isa, plan, [&](KernelBuilder &k, Row &row) {
    Lanes whole = Lanes::full(isa.lanes);
    // A row that no cache holds has its exponentials computed twice, so they take no memory.
    Pointer powers;
    if (!takesLogarithm && row.size() * floatBytes <= isa.sharedCacheBytes)
      powers = k.scratch("powers", k.f32(), roundUp(row.size(), isa.lanes));
    Val largest = row.reduce(graph::Combiner::Max, [&](const Index &column, Lanes lanes) {
      return row.load(column, lanes);
    });
    auto powerAt = [&](const Index &column, Lanes lanes) {
      return expOfNonPositive(row.load(column, lanes) - largest);
    };
    Val sum = row.reduce(graph::Combiner::Sum, [&](const Index &column, Lanes lanes) {
      row.prefetch(column);
      Val power = powerAt(column, lanes);
      if (powers)
        (powers + column).storeVector(power, whole);
      return power;
    });
    if (takesLogarithm) {
      Val logSum = log(sum);
      return row.store([&](const Index &column, Lanes lanes) {
        return row.load(column, lanes) - largest - logSum;
      });
    }
    RowDivisor divisor(op, sum);
    row.store([&](const Index &column, Lanes lanes) {
      return divisor.divide(powers ? (powers + column).loadVector(whole) : powerAt(column, lanes));
    });
  });
}

void generateNorm(graph::NormOp op, const InstructionSet &isa, PlanBuilder &plan) {
  generateRows(op, isa, plan, [&](KernelBuilder &, Row &row) {
    // The variance comes from the deviations, as a large mean would swallow it in a single pass.
    Val mean;
    auto deviation = [&](const Index &column, Lanes lanes) {
      return mean ? row.load(column, lanes) - mean : row.load(column, lanes);
    };
    if (op.getCentered()) {
      // Shifted by the first element, a row of equal values has exactly that mean.
      mean = row.first();
      mean = (mean + row.reduce(graph::Combiner::Sum, deviation) / row.size()).named("mean");
    }
    Val squares = row.reduce(graph::Combiner::Sum, [&](const Index &column, Lanes lanes) {
      Val difference = deviation(column, lanes);
      return difference * difference;
    });
    RowDivisor divisor(op, sqrt(squares / row.size() + op.getEpsilon().convertToDouble()));
    row.store(
        [&](const Index &column, Lanes lanes) { return divisor.divide(deviation(column, lanes)); });
  });
}

} // namespace castnn::cpu
