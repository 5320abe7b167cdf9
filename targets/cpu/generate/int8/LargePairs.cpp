#include "targets/cpu/generate/int8/LargePairs.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace castnn::cpu {

/// Times any two weights, a pair with this sum stays within 16 bits.
constexpr int64_t maxSmallSum = 256;

LargePairs::LargePairs(KernelBuilder &k, const InstructionSet &isa, const GemmSchedule &schedule,
                       const Int8Microkernel &microkernel)
    : k(k), lanes(isa.lanes), schedule(schedule), microkernel(microkernel),
      capacity(schedule.maxRowsPerTask() * roundUp(schedule.shape.depth, lanes)) {
  int64_t rows = schedule.maxRowsPerTask();
  Type i32 = k.ir().getI32Type();
  auto type = RankedTensorType::get({2, microkernel.group()}, k.ir().getI8Type());
  selectors = k.weights(HostTensor::ofIntegers(type, {1, 1, 0, 0, 0, 0, 1, 1}), "selectors");
  steps = k.scratch("steps", i32, capacity + 1);
  taken = k.scratch("taken", type.getElementType(), capacity * microkernel.group());
  firstEntries = k.scratch("entries", i32, rows + 1);
  productStarts = k.scratch("offsets", i32, rows);
  products = k.scratch("missing", i32, (rows + 1) * schedule.blockWidth());
}

Val LargePairs::listLargeSteps(const Pointer &row, const Index &firstStep, Val count) {
  Val groups = microkernel.loadGroups(row + firstStep * microkernel.group());
  auto sumsOfPair = [&](int64_t pair) {
    Val zero = k.integer(0, VectorType::get(lanes, count.type()));
    return microkernel.multiplyAdd(
        groups, std::nullopt, microkernel.loadFactor(selectors + pair * microkernel.group()), zero);
  };
  Val first = sumsOfPair(0);
  Val sums = max(first, sumsOfPair(1));
  auto list = [&] {
    Pointer spilled = k.scratch("pairs", count.type(), lanes);
    spilled.storeVector(sums, Lanes::full(lanes));
    // Each step is written, and only a large one is kept: no branch could be predicted here.
    Val next = count;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      (steps + asIndex(next, capacity)).store(asInt32(firstStep + lane));
      next = next + convert((spilled + lane).load() > maxSmallSum, count.type());
    }
    return Vals{next};
  };
  Val maxSum = k.create<vector::ReductionOp>(vector::CombiningKind::MAXSI, sums.get());
  return k.branch(maxSum > maxSmallSum, list, [&] { return Vals{count}; })[0];
}

void LargePairs::takeOut(const Pointer &staged, const Index &rows, int64_t rowStride) {
  int64_t depth = schedule.shape.depth;
  Val none = asInt32(0);
  firstEntries.store(none);
  k.loop({"y", 0, rows}, {none}, [&](const Index &number, const Vals &before) {
    Pointer row = staged + number * rowStride;
    Val count = k.loop({"vector", 0, depth / lanes}, before, [&](const Index &at, const Vals &so) {
      return Vals{listLargeSteps(row, at * lanes, so[0])};
    })[0];
    // A step that this lists again has nothing left to give.
    if (depth % lanes != 0)
      count = listLargeSteps(row, depth - lanes, count);

    k.loop({"entry", asIndex(before[0], capacity), asIndex(count, capacity)},
           [&](const Index &entry) {
             Pointer group = row + asIndex((steps + entry).load(), depth - 1) * microkernel.group();
             Val zero = k.integer(0, group.elementType());
             for (int64_t even = 0; even < microkernel.group(); even += 2) {
               Val odd = (group + (even + 1)).load();
               (group + (even + 1)).store(zero);
               (taken + (entry * microkernel.group() + even)).store(zero);
               (taken + (entry * microkernel.group() + even + 1)).store(odd);
             }
           });
    (firstEntries + (number + 1)).store(count);
    (productStarts + number)
        .store(select(count == before[0], none, asInt32((number + 1) * schedule.blockWidth())));
    return Vals{count};
  });
}

void LargePairs::multiply(const Pointer &panels, const Index &rows, const Index &block) {
  Lanes whole = Lanes::full(lanes);
  int64_t width = schedule.panelWidth;
  int64_t depth = schedule.shape.depth;
  firstColumn = block * schedule.blockWidth();
  Index firstPanel = block * (schedule.blockWidth() / width);
  Index count =
      k.min(ceilDiv(schedule.shape.columns, width) - firstPanel, schedule.blockWidth() / width);
  Vals zeros(width / lanes, k.integer(0, VectorType::get(lanes, products.elementType())));
  k.loop({"column", 0, schedule.blockWidth(), lanes},
         [&](const Index &column) { (products + column).storeVector(zeros[0], whole); });

  k.loop({"y", 0, rows}, [&](const Index &row) {
    Index begin = asIndex((firstEntries + row).load(), capacity);
    Index end = asIndex((firstEntries + (row + 1)).load(), capacity);
    auto multiplyPanel = [&](const Index &panel) {
      Vals accumulators =
          k.loop({"entry", begin, end}, zeros, [&](const Index &entry, Vals partial) {
            Index place = (firstPanel + panel) * depth + asIndex((steps + entry).load(), depth - 1);
            Pointer weights = panels + place * (width * microkernel.group());
            Val factor = microkernel.loadFactor(taken + entry * microkernel.group());
            for (Val &sum : partial) {
              sum = microkernel.multiplyAdd(factor, std::nullopt, microkernel.loadWeights(weights),
                                            sum);
              weights = weights + lanes * microkernel.group();
            }
            return partial;
          });
      Pointer to = products + ((row + 1) * schedule.blockWidth() + panel * width);
      for (Val sum : accumulators) {
        to.storeVector(sum, whole);
        to = to + lanes;
      }
    };
    k.when(k.less(begin, end), [&] { k.loop({"panel", 0, count}, multiplyPanel); });
  });
}

Val LargePairs::missing(const Index &row, const Index &column) {
  Index start =
      asIndex((productStarts + row).load(), schedule.maxRowsPerTask() * schedule.blockWidth());
  return (products + (start + (column - firstColumn))).loadVector(Lanes::full(lanes));
}

} // namespace castnn::cpu
