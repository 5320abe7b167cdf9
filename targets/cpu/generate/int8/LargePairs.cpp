#include "targets/cpu/generate/int8/LargePairs.h"

#include "targets/cpu/generate/gemm/Extensions.h"
#include "targets/cpu/generate/int8/WeightPairs.h"

using namespace mlir;

namespace castnn::cpu {

LargePairs::LargePairs(KernelBuilder &k, Operation *op, const GemmSchedule &schedule,
                       const Int8Microkernel &microkernel, Sizes sizes)
    : k(k), schedule(schedule), microkernel(microkernel), lanes(microkernel.lanes), sizes(sizes) {
  HostTensor boundingPairs = boundingPairsOf(op);
  channels = boundingPairs.size() / 2;
  pixelSteps = channels / microkernel.group();
  capacity = sizes.pixels * roundUp(pixelSteps, lanes);
  bounds = k.weights(boundingPairs, "bounds");
  Type i32 = k.ir().getI32Type();
  steps = k.scratch("steps", i32, capacity + 1);
  taken = k.scratch("taken", k.ir().getI8Type(), capacity * microkernel.group());
  firstEntries = k.scratch("entries", i32, sizes.pixels + 1);
  productStarts = k.scratch("offsets", i32, sizes.rows);
  products = k.scratch("missing", i32, (sizes.rows + 1) * schedule.blockWidth());
}

void LargePairs::moveOddElements(const Pointer &step, const Index &entry) {
  Val zero = k.integer(0, step.elementType());
  for (int64_t even = 0; even < microkernel.group(); even += 2) {
    Val odd = (step + (even + 1)).load();
    (step + (even + 1)).store(zero);
    (taken + (entry * microkernel.group() + even)).store(zero);
    (taken + (entry * microkernel.group() + even + 1)).store(odd);
  }
}

Val LargePairs::listLargeSteps(const Pointer &staged, const Index &pixel, const Index &firstStep,
                               Val count) {
  Index first = firstStep * microkernel.group();
  Val mask =
      callIntrinsic("saturated_pairs", count.type(),
                    {microkernel.loadGroups(staged + first), microkernel.loadGroups(bounds + first),
                     microkernel.loadGroups(bounds + (first + channels))});
  auto list = [&] {
    // Each step is written, and only a large one is kept: no branch could be predicted here.
    constexpr int64_t bitsPerStep = 4;
    Val next = count;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      (steps + asIndex(next, capacity)).store(asInt32(pixel * pixelSteps + firstStep + lane));
      Val bits = (mask >> lane * bitsPerStep) & ((1 << bitsPerStep) - 1);
      next = next + convert(bits != 0, count.type());
    }
    return Vals{next};
  };
  return k.branch(mask != 0, list, [&] { return Vals{count}; })[0];
}

void LargePairs::takeOut(const Pointer &staged, const Index &pixels, int64_t pixelStride) {
  Val none = asInt32(0);
  firstEntries.store(none);
  auto takeOutOf = [&](const Index &pixel, const Vals &before) {
    Pointer own = staged + pixel * pixelStride;
    Val count =
        k.loop({"vector", 0, pixelSteps / lanes}, before, [&](const Index &at, const Vals &so) {
          return Vals{listLargeSteps(own, pixel, at * lanes, so[0])};
        })[0];
    // A step that this lists again has nothing left to give.
    if (pixelSteps % lanes != 0)
      count = listLargeSteps(own, pixel, pixelSteps - lanes, count);
    k.loop({"entry", asIndex(before[0], capacity), asIndex(count, capacity)},
           [&](const Index &entry) {
             Index step = asIndex((steps + entry).load(), capacity) - pixel * pixelSteps;
             moveOddElements(own + step * microkernel.group(), entry);
           });
    (firstEntries + (pixel + 1)).store(count);
    return Vals{count};
  };
  // AVX-VNNI does not saturate.
  k.when(
      schedule.extension ? cpuHas(k, *schedule.extension) : k.boolean(false),
      [&] {
        k.loop({"y", 0, pixels},
               [&](const Index &pixel) { (firstEntries + (pixel + 1)).store(none); });
      },
      [&] { k.loop({"y", 0, pixels}, {none}, takeOutOf); });
}

void LargePairs::beginBlock(const Pointer &allPanels, const Index &block) {
  int64_t perBlock = schedule.blockWidth() / schedule.panelWidth;
  firstColumn = block * schedule.blockWidth();
  panels = microkernel.advanced(allPanels, firstColumn * schedule.shape.depth);
  panelCount =
      k.min(ceilDiv(schedule.shape.columns, schedule.panelWidth) - block * perBlock, perBlock);
  Val zeros = k.integer(0, VectorType::get(lanes, products.elementType()));
  k.loop({"column", 0, schedule.blockWidth(), lanes},
         [&](const Index &column) { (products + column).storeVector(zeros, Lanes::full(lanes)); });
}

void LargePairs::multiplyRow(const Index &row, function_ref<Index(const Index &)> pixelOf) {
  Lanes whole = Lanes::full(lanes);
  int64_t width = schedule.panelWidth;
  int64_t depth = schedule.shape.depth;
  int64_t runSteps = sizes.runPixels * pixelSteps;
  Index own = (row + 1) * schedule.blockWidth();

  // Adds to the products that start at `earlier`, and gives where the sums are.
  auto addEntry = [&](const Index &entry, const Index &step, Val earlier) {
    Val factor = microkernel.loadFactor(taken + entry * microkernel.group()).named("a");
    Pointer from = products + asIndex(earlier, sizes.rows * schedule.blockWidth());
    k.loop({"panel", 0, panelCount}, [&](const Index &panel) {
      for (int64_t column = 0; column < width; column += lanes) {
        Val weights = microkernel.loadWeights(
            microkernel.advanced(panels, (panel * depth + step) * width + column));
        Val sum = (from + (panel * width + column)).loadVector(whole);
        (products + (own + panel * width + column))
            .storeVector(microkernel.multiplyAdd(factor, std::nullopt, weights, sum), whole);
      }
    });
    return Vals{asInt32(own)};
  };
  auto addRun = [&](const Index &run, const Vals &before) {
    Index pixel = pixelOf(run);
    Index begin = asIndex((firstEntries + pixel).load(), capacity);
    Index end = asIndex((firstEntries + (pixel + sizes.runPixels)).load(), capacity);
    return k.loop({"entry", begin, end}, before, [&](const Index &entry, const Vals &earlier) {
      Index step = asIndex((steps + entry).load(), capacity) - pixel * pixelSteps;
      return addEntry(entry, run * runSteps + step, earlier[0]);
    });
  };
  (productStarts + row).store(k.loop({"run", 0, depth / runSteps}, {asInt32(0)}, addRun)[0]);
}

Val LargePairs::missing(const Index &row, const Index &column) {
  Index start = asIndex((productStarts + row).load(), sizes.rows * schedule.blockWidth());
  return (products + (start + (column - firstColumn))).loadVector(Lanes::full(lanes));
}

} // namespace castnn::cpu
