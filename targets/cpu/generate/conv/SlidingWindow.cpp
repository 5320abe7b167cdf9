#include "targets/cpu/generate/conv/SlidingWindow.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/BlockedSum.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>

using namespace mlir;

namespace castnn::cpu {
namespace {

/// Some neighbouring outputs of a line, for one vector of channels.
struct Strip {
  Index first;
  int64_t outputs;
  Index channel;
  Lanes lanes;
  /// Whether the run's sizes decide which of its inputs are padding.
  bool checksEdges = false;
};

/// Neighbouring input channels, counted within their group.
struct Members {
  Index first;
  int64_t count;
};

Val loadFloats(KernelBuilder &k, const SlidingWindow &window, const Pointer &first, Lanes lanes) {
  Val stored = lanes.width ? first.loadVector(lanes) : first.load();
  return window.zeroPoint ? centered(stored, window.zeroPoint, k.f32()) : stored;
}

/// The elements at `offsets` from `first`, which rise and lie within two vectors.
Val loadSpread(KernelBuilder &k, const SlidingWindow &window, const Pointer &first,
               ArrayRef<int64_t> offsets) {
  int64_t width = std::ssize(offsets);
  int64_t span = offsets.back() + 1;
  if (span == 1)
    return broadcast(loadFloats(k, window, first, {}), width);
  Val low = loadFloats(k, window, first, Lanes::upTo(width, span));
  Val high = span > width ? loadFloats(k, window, first + width, {width, span - width}) : low;
  return k.create<vector::ShuffleOp>(low.get(), high.get(), offsets);
}

class LineEmitter {
public:
  LineEmitter(KernelBuilder &k, const InstructionSet &isa, const SlidingWindow &window,
              ArrayRef<Index> line)
      : k(k), isa(isa), window(window), line(line), along(window.shape.dims.back()),
        kind(windowKindOf(window.shape)), membersPerStep(kind == WindowKind::Dot ? isa.lanes : 1),
        sum(window.weights ? BlockedSum::ofProducts(k.f32())
                           : BlockedSum::ofReduction(window.combiner, k.f32())) {
    // Across the line, taps outside the input are left out of their loops.
    for (auto [index, dim] : llvm::zip(line, window.shape.dims)) {
      Index corner = index * dim.stride - dim.pad;
      auto firstTapFrom = [&](const Index &edge) {
        return (edge - corner + (dim.dilation - 1)) / dim.dilation;
      };
      taps.push_back(
          {k.max(0, firstTapFrom(0)), k.min(dim.window, firstTapFrom(k.size(dim.inputSize())))});
    }
  }

  void emit() {
    if (along.varies())
      return emitLiveLine();
    const WindowSchedule &schedule = window.schedule;
    int64_t width = schedule.stripWidth;
    auto emitEdge = [&](int64_t begin, int64_t end) {
      for (int64_t strip = begin; strip < end; ++strip)
        emitStrip(strip * width, std::min(width, along.output - strip * width));
    };
    emitEdge(0, schedule.firstInner);
    k.loop({"strip", schedule.firstInner, schedule.endInner},
           [&](const Index &strip) { emitStrip(strip * width, width); });
    emitEdge(schedule.endInner, schedule.strips);
  }

private:
  /// Between the edges, whole strips read no padding. Both edges share the code of a narrower
  /// strip.
  void emitLiveLine() {
    int64_t width = window.schedule.stripWidth;
    int64_t narrow = ceilDiv(width, 2);
    SizeExpr outputs = along.outputSize();
    int64_t left = roundUp(ceilDiv(std::max<int64_t>(along.pad, 0), along.stride), narrow);
    SizeExpr unpadded = (along.inputSize() + along.pad - along.span(1)) / along.stride + 1;
    SizeExpr innerStrips = max(min(unpadded, outputs) - left, 0) / width;
    Index liveOutputs = k.size(outputs);
    Index right = k.size(innerStrips) * width + left;
    k.loop({"strip", 0, k.size(innerStrips)},
           [&](const Index &strip) { emitStrip(strip * width + left, width); });

    int64_t leftStrips = left / narrow;
    SizeExpr edgeStrips = ceilDiv(outputs - innerStrips * width, narrow);
    k.loop({"edge", 0, k.size(edgeStrips)}, [&](const Index &edge) {
      Val start = select(k.less(edge, leftStrips), k.value(0), k.value(right - left));
      Index first = k.bind(start + k.value(edge * narrow), 0, along.output - 1);
      emitStrip(first, narrow, k.bind(k.value(k.min(liveOutputs - first, narrow)), 1, narrow));
    });
  }

  void emitStrip(const Index &first, int64_t outputs,
                 const std::optional<Index> &live = std::nullopt) {
    Vals start(outputs, identityOf(k, window.combiner, VectorType::get(isa.lanes, k.f32())));
    auto emitChannels = [&](const Index &channel, Lanes lanes) {
      Strip strip{first, outputs, channel, lanes, live.has_value()};
      Vals accumulators = isSeparable(strip) ? poolSeparably(strip) : emitTaps(strip, {}, 0, start);
      finishRows(
          k, accumulators, 1, window.finishIsHeavy,
          [&](const Index &output, int64_t, Val accumulator) {
            window.finish(joined(line, first + output), channel,
                          kind == WindowKind::Dot ? combineLanes(window.combiner, accumulator)
                                                  : accumulator,
                          lanes);
          },
          live);
    };
    int64_t channels = window.shape.resultChannels();
    if (kind == WindowKind::Dot)
      k.loop({"channel", 0, channels}, [&](const Index &channel) { emitChannels(channel, {}); });
    else
      forEachVectorOf(k, window.block, channels, isa.lanes, emitChannels);
  }

  /// Whether the windows of a pool overlap enough to pay for combining each column first.
  bool isSeparable(const Strip &strip) const {
    return !window.weights && !strip.checksEdges && along.dilation == 1 &&
           along.window >= 2 * along.stride && window.shape.taps() > along.window;
  }

  /// The inputs at the positions `xs`, each combined across the lines under the window.
  Vals poolColumns(const Strip &strip, ArrayRef<Index> xs) {
    Indices counts;
    for (const Span &span : taps)
      counts.push_back(k.max(span.end - span.begin, 0));
    Vals start(xs.size(), identityOf(k, window.combiner, VectorType::get(isa.lanes, k.f32())));
    return sum.loopNest(k, "tap", counts, 1, start, [&](Indices position, Vals totals) {
      for (auto [index, span, output, dim] : llvm::zip(position, taps, line, window.shape.dims))
        index = output * dim.stride + (span.begin + index) * dim.dilation - dim.pad;
      for (auto [x, total] : llvm::zip_equal(xs, totals))
        total = combine(window.combiner, total, loadInput(strip, joined(position, x), {0, 1}));
      return totals;
    });
  }

  Vals poolSeparably(const Strip &strip) {
    Index start = strip.first * along.stride - along.pad;
    int64_t begin = std::max<int64_t>(-start.max(), 0);
    int64_t end = std::min(along.span(strip.outputs), along.input - start.min());
    // Aligned runs of a power of two of columns, by their start and length. Windows share them.
    std::map<std::pair<int64_t, int64_t>, Val> runs;
    for (int64_t next = begin, group = isa.registers * 3 / 4; next < end; next += group) {
      Indices xs;
      for (int64_t column = next; column < std::min(next + group, end); ++column)
        xs.push_back(start + column);
      for (auto [number, total] : llvm::enumerate(poolColumns(strip, xs)))
        runs[{next + static_cast<int64_t>(number), 1}] = total;
    }
    std::function<Val(int64_t, int64_t)> run = [&](int64_t first, int64_t length) {
      Val &total = runs[{first, length}];
      if (!total) {
        Val front = run(first, length / 2);
        total = combine(window.combiner, front, run(first + length / 2, length / 2));
      }
      return total;
    };
    Vals results;
    for (int64_t output = 0; output < strip.outputs; ++output) {
      int64_t stop = std::min(output * along.stride + along.window, end);
      Val total;
      for (int64_t next = std::max(output * along.stride, begin); next < stop;) {
        int64_t length = powerOfTwoAtMost(stop - next);
        while (next % length != 0)
          length /= 2;
        total = total ? combine(window.combiner, total, run(next, length)) : run(next, length);
        next += length;
      }
      results.push_back(
          total ? total : identityOf(k, window.combiner, VectorType::get(isa.lanes, k.f32())));
    }
    return results;
  }

  /// `position` is in the input, and `tap` in the window, as far as the loops so far fix them.
  Vals emitTaps(const Strip &strip, const Indices &position, const Index &tap,
                const Vals &accumulators) {
    size_t number = position.size();
    const WindowDim &dim = window.shape.dims[number];
    if (number == line.size())
      return emitMembers(strip, position, tap * dim.window, accumulators);
    // The last of these loops is unrolled, and comes after that over the members.
    Shape inner = window.shape.windowSizes();
    inner.back() = ceilDiv(window.shape.inputChannels, membersPerStep);
    int64_t terms = sum.termsOf(ArrayRef(inner).drop_front(number + 1), along.window);
    return sum.loop(k, {"tap", taps[number].begin, taps[number].end}, terms, accumulators,
                    [&](const Index &step, const Vals &partial) {
                      Index next = line[number] * dim.stride + step * dim.dilation - dim.pad;
                      return emitTaps(strip, joined(position, next), tap * dim.window + step,
                                      partial);
                    });
  }

  /// Goes through the input channels of a group.
  Vals emitMembers(const Strip &strip, const Indices &position, const Index &firstTap,
                   const Vals &accumulators) {
    int64_t members = window.shape.inputChannels;
    auto emitStep = [&](const Index &first, int64_t count, const Vals &partial) {
      return emitTapsAlong(strip, position, firstTap, {first, count}, partial);
    };
    Vals looped = sum.loop(k, {"member", 0, members / membersPerStep}, along.window, accumulators,
                           [&](const Index &number, const Vals &partial) {
                             return emitStep(number * membersPerStep, membersPerStep, partial);
                           });
    int64_t rest = members % membersPerStep;
    return rest ? emitStep(members - rest, rest, looped) : looped;
  }

  Val loadInput(const Strip &strip, const Indices &position, const Members &members) {
    int64_t inputs = window.shape.inputChannels;
    int64_t outputs = window.shape.outputChannels;
    Pointer first = window.input(position, strip.channel / outputs * inputs + members.first);
    if (kind != WindowKind::Grouped)
      return loadFloats(k, window, first,
                        kind == WindowKind::Dot ? Lanes{isa.lanes, members.count} : strip.lanes);
    SmallVector<int64_t> offsets;
    for (int64_t lane = 0; lane < isa.lanes; ++lane)
      offsets.push_back(std::min(lane, strip.lanes.count - 1) / outputs * inputs);
    return loadSpread(k, window, first, offsets);
  }

  /// Loads each input once, and gives it to every output whose window holds it.
  Vals emitTapsAlong(const Strip &strip, const Indices &position, const Index &firstTap,
                     const Members &members, Vals accumulators) {
    std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>> readers;
    for (int64_t output = 0; output < strip.outputs; ++output)
      for (int64_t tap = 0; tap < along.window; ++tap)
        readers[output * along.stride + tap * along.dilation].emplace_back(output, tap);
    Vals weights(along.window);
    for (const auto &[distance, outputs] : readers) {
      Index x = strip.first * along.stride + (distance - along.pad);
      if (x.max() < 0 || x.min() >= along.input)
        continue;
      auto load = [&] { return Vals{loadInput(strip, joined(position, x), members)}; };
      auto padding = [&] { return Vals{identityOf(k, window.combiner, accumulators[0].type())}; };
      Val input = strip.checksEdges
                      ? k.branch(k.inRange(x, k.size(along.inputSize())), load, padding)[0]
                      : load()[0];
      for (auto [output, tap] : outputs) {
        if (window.weights && !weights[tap])
          weights[tap] = window.weights(firstTap + tap, strip.channel, members.first)
                             .loadVector(Lanes::full(isa.lanes));
        accumulators[output] = window.weights
                                   ? addProduct(input, weights[tap], accumulators[output])
                                   : combine(window.combiner, accumulators[output], input);
      }
    }
    return accumulators;
  }

  KernelBuilder &k;
  const InstructionSet &isa;
  const SlidingWindow &window;
  ArrayRef<Index> line;
  const WindowDim &along;
  WindowKind kind;
  int64_t membersPerStep;
  BlockedSum sum;
  SmallVector<Span> taps;
};

} // namespace

void emitWindowLine(KernelBuilder &k, const InstructionSet &isa, const SlidingWindow &window,
                    ArrayRef<Index> line) {
  LineEmitter(k, isa, window, line).emit();
}

} // namespace castnn::cpu
