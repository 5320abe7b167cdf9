#include "targets/opencl/generate/Window.h"

#include "compiler/generate/BlockedSum.h"
#include "compiler/rewrite/Graph.h"
#include "targets/opencl/generate/Packing.h"
#include "targets/opencl/generate/WorkItems.h"

using namespace mlir;

namespace castnn::opencl {

/// Larger windows get a loop over their lines, and a line must be short enough to unroll.
constexpr int64_t mostUnrolledTaps = 25, longestLine = 32;
/// Where work-items share the lines of windows.
constexpr int64_t resultsPerGroup = 32;

static Window windowOf(graph::ProducerOp op) {
  if (auto pool = dyn_cast<graph::PoolOp>(*op))
    return {pool.getWindow(), {pool.getStrides(), pool.getDilations(), pool.getPads()}};
  auto conv = cast<graph::ConvOp>(*op);
  return {graph::shapeOf(conv.getFilter()).drop_front().drop_back(),
          {conv.getStrides(), conv.getDilations(), conv.getPads()}};
}

WindowSums::WindowSums(PlanBuilder &plan, KernelBuilder &k, graph::ProducerOp op, int64_t run)
    : k(k), op(op), conv(dyn_cast<graph::ConvOp>(*op)), input(op->getOperand(0)),
      window(windowOf(op)), shape(op.getTensorType().getShape()),
      type(accumulatorTypeFor(op.getComputedType())),
      combiner(conv ? graph::Combiner::Sum : cast<graph::PoolOp>(*op).getCombiner()),
      last(window.sizes.size() - 1), lanes(windowLanesOf(op)), run(run),
      inputSizes(k.sizesOf(graph::limitsOf(op))) {
  if (conv && isConstantTensor(conv.getFilter()))
    packFilter(plan);
}

void WindowSums::packFilter(PlanBuilder &plan) {
  const Value filter = conv.getFilter();
  auto indices = [&](const Index &, const Index &tap, const Index &channel) {
    return filterIndices(channel, tap);
  };
  const PanelLayout layout = {1, product(window.sizes), shape.back(), shape.back()};
  if (compressedAttrOf(filter))
    compressedFilter = compressed.emplace(filter, layout, indices, lanes).in(k);
  else
    packedFilter = Weights(plan, pack({filter, 1, layout.depth, layout.columns, indices})).bind(k);
}

Val WindowSums::identity() { return broadcast(identityOf(k, combiner, type), lanes.width); }

Indices WindowSums::filterIndices(const Index &channel, const Index &tap) const {
  Indices at = {channel};
  at.append(delinearize(tap, window.sizes));
  at.push_back(0);
  return at;
}

Val WindowSums::weightAt(const Index &channel, const Index &tap) {
  if (compressedFilter)
    return compressedFilter->load(0, tap, inLane(channel, 0));
  return loadAs(packedFilter ? packedFilter({0, tap, channel})
                             : k.at(conv.getFilter(), filterIndices(channel, tap)),
                type, lanes);
}

Val WindowSums::inputAt(const Indices &at) {
  Val inside = k.boolean(true);
  for (size_t dim = 1; dim <= last + 1; ++dim)
    inside = inside & k.inRange(at[dim], inputSizes[dim - 1]);
  if (graph::zeroPointOf(op))
    return loadIf(inside, [&] { return loadInput(op, k.at(input, at), type, lanes); }, identity());
  // A branch that only loads becomes a predicated load, so all taps are in flight together.
  const Type stored = graph::typeOf(input).getElementType();
  auto load = [&] { return loadAs(k.at(input, at), stored, lanes); };
  return convert(loadIf(inside, load, broadcast(identityOf(k, combiner, stored), lanes.width)),
                 type);
}

Vals WindowSums::sumsFrom(const Indices &result, bool unrolls) {
  const int64_t lines = product(window.sizes.drop_back());
  const Vals initial(run, identity());
  auto add = [&](const Index &line, const Vals &accumulators) {
    return addLine(result, line, accumulators);
  };
  if (unrolls || product(window.sizes) <= mostUnrolledTaps)
    return repeat(k, "line", lines, /*unroll=*/true, initial, add);
  const BlockedSum sum =
      conv ? BlockedSum::ofProducts(type) : BlockedSum::ofReduction(combiner, type);
  return sum.loop(k, {"line", 0, lines}, window.sizes[last], initial, add);
}

Vals WindowSums::addLine(const Indices &result, const Index &line, Vals accumulators) {
  const WindowSteps &steps = window.steps;
  Indices taps = delinearize(line, window.sizes.drop_back()), start = result;
  taps.push_back(0);
  for (size_t dim = 0; dim <= last; ++dim)
    start[dim + 1] =
        result[dim + 1] * steps.strides[dim] + taps[dim] * steps.dilations[dim] - steps.pads[dim];
  start.back() = result.back() / (shape.back() / graph::shapeOf(input).back());

  std::map<int64_t, Val> loaded;
  for (int64_t tap = 0; tap < window.sizes[last]; ++tap) {
    const Val weight = conv ? weightAt(result.back(), line * window.sizes[last] + tap) : Val();
    for (int64_t i = 0; i < run; ++i) {
      const int64_t offset = i * steps.strides[last] + tap * steps.dilations[last];
      Val &value = loaded[offset];
      if (!value) {
        Indices at = start;
        at[last + 1] += offset;
        value = inputAt(at);
      }
      accumulators[i] = !conv             ? combine(combiner, accumulators[i], value)
                        : value.isFloat() ? fma(value, weight, accumulators[i])
                                          : value * weight + accumulators[i];
    }
  }
  return accumulators;
}

Val WindowSums::sumOfLine(const Indices &result, const Index &line) {
  return addLine(result, line, {identity()}).front();
}

Lanes windowLanesOf(graph::ProducerOp op) {
  const Type type = accumulatorTypeFor(op.getComputedType());
  const bool hasVectors = type.isF32() || (isa<graph::ConvOp>(*op) && type.isInteger(32));
  return hasVectors && op.getTensorType().getShape().back() % vectorLanes == 0 ? wholeVector
                                                                               : Lanes();
}

StringRef obstacleToWindow(graph::ProducerOp op) {
  const Window window = windowOf(op);
  auto conv = dyn_cast<graph::ConvOp>(*op);
  if (conv && graph::shapeOf(conv.getFilter()).back() != 1)
    return "each group has several input channels";
  if (window.sizes.empty() || product(window.sizes) == 0 ||
      graph::typeOf(op->getOperand(0)).getNumElements() == 0)
    return "the window or the input is empty";
  if (window.sizes.back() > longestLine)
    return "the window is too wide to unroll";
  constexpr int64_t fewWindows = 64;
  if (!conv && product(window.sizes) > mostUnrolledTaps &&
      product(op.getTensorType().getShape().drop_back()) < fewWindows)
    return "there are few windows, so work-items had better share each";
  return "";
}

static int64_t linesOf(graph::ProducerOp op) { return product(windowOf(op).sizes.drop_back()); }

bool canShareLines(graph::ProducerOp op) {
  return isa<graph::ConvOp>(*op) && product(windowOf(op).sizes) > mostUnrolledTaps &&
         linesOf(op) > 1 && linesOf(op) * resultsPerGroup <= Teams::largestGroup;
}

bool canUnroll(graph::ProducerOp op) {
  constexpr int64_t mostTaps = 49;
  const Window window = windowOf(op);
  const int64_t taps = product(window.sizes);
  return isa<graph::ConvOp>(*op) && taps > mostUnrolledTaps && taps <= mostTaps &&
         window.steps.strides.back() == 1 && window.steps.dilations.back() == 1;
}

static void addSharedLines(PlanBuilder &plan, graph::ProducerOp op) {
  KernelBuilder k(plan, op, "depthwise");
  WindowSums window(plan, k, op, /*run=*/1);
  const Lanes lanes = windowLanesOf(op);
  const Box results = tiled(graph::boxOf(op), graph::boxOf(op).rank() - 1, lanes.count);
  const int64_t lines = linesOf(op), groupSize = lines * resultsPerGroup;
  auto build = [&](const Index &group, const Index &item) {
    const Index wanted = group * resultsPerGroup + item % resultsPerGroup;
    Indices at = coordinatesIn(k, results, k.min(wanted, lastOf(k, countOf(results))));
    at.back() = at.back() * lanes.count + lanes.index();
    Val sum = window.sumOfLine(at, named(k, item / resultsPerGroup, "line"));
    const Pointer own = k.array("sums", sum.elementType(), groupSize * lanes.count, localSpace) +
                        (item * lanes.count + lanes.index());
    own.store(sum, lanes);
    barrier(k);
    k.when(k.less(item, resultsPerGroup) & k.less(wanted, k.size(countOf(results))), [&] {
      for (int64_t line = 1; line < lines; ++line)
        sum = sum + (own + line * resultsPerGroup * lanes.count).load(lanes);
      storeAccumulators(k, op, at, sum, lanes);
    });
  };
  launchGroups(k, ceilDiv(countOf(results), resultsPerGroup), groupSize, build);
}

static void addRuns(PlanBuilder &plan, graph::ProducerOp op, int64_t run, bool unrolls) {
  KernelBuilder k(plan, op, isa<graph::ConvOp>(*op) ? "depthwise" : "pool");
  WindowSums window(plan, k, op, run);
  const Lanes lanes = windowLanesOf(op);
  const Box results = graph::boxOf(op);
  const int64_t line = results.rank() - 2;
  const Index lineLength = k.size(results.size(line));
  launchOver(k, tiled(tiled(results, line, run), line + 1, lanes.count), [&](Indices at) {
    at[line] = at[line] * run;
    at.back() = at.back() * lanes.count + lanes.index();
    for (const Val sum : window.sumsFrom(at, unrolls)) {
      k.when(k.less(at[line], lineLength), [&] { storeAccumulators(k, op, at, sum, lanes); });
      at[line] += 1;
    }
  });
}

void addWindow(PlanBuilder &plan, graph::ProducerOp op, const WindowSchedule &schedule) {
  // The last alternative is for devices whose groups or compilers are too small for the first.
  const bool hasFirst = schedule.sharesLines || schedule.unrolls;
  addChoice(plan, hasFirst ? 2 : 1, [&](size_t alternative) {
    if (schedule.sharesLines && alternative == 0)
      addSharedLines(plan, op);
    else
      addRuns(plan, op, schedule.run, schedule.unrolls && alternative == 0);
  });
}

} // namespace castnn::opencl
