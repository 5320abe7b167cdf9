// Depth-first fusion: the kernel for a fused group, which goes by blocks of channels, or by lines
// with a ring buffer. Each layer's own generator emits its part, and finds the tensors between the
// layers in scratch memory.
#include "targets/cpu/generate/conv/DepthFirstKernel.h"
#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/conv/DirectConv.h"
#include "targets/cpu/generate/conv/LinePrefetch.h"
#include "targets/cpu/generate/conv/WindowLayer.h"
#include "targets/cpu/schedule/Tasks.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

class DepthFirstGenerator {
public:
  DepthFirstGenerator(FusedLayers layers, const DepthFirstSchedule &schedule,
                      const InstructionSet &isa, PlanBuilder &plan)
      : layers(layers), schedule(schedule), isa(isa), plan(plan),
        shape(windowShapeOf(layers.window)), down(shape.dims.front()), across(shape.dims.back()),
        window(layers.window, schedule.window, isa, plan) {
    if (layers.head)
      head.emplace(layers.head, schedule.head, isa, plan);
    if (layers.tail)
      tail.emplace(layers.tail, schedule.tail, isa, plan);
    if (layers.pool)
      pool.emplace(layers.pool, schedule.pool, isa, plan);
  }

  void generate() {
    KernelBuilder k(plan, layers.window, "fused");
    bool byLines = schedule.order == FusionOrder::Lines;
    if (head)
      held = k.scratch("held", k.f32(), (byLines ? schedule.blocks : 1) * heldFloatsPerBlock());
    if (byLines && layers.summary)
      lineTotals = plan.opWorkspace().reserve("totals", k.f32(),
                                              shape.batch * down.output * shape.resultChannels());
    if (byLines)
      emitLines(k);
    else
      emitChannels(k);
    k.launch();
    if (byLines && layers.summary)
      launchSummaryOfLines();
  }

private:
  int64_t heldFloatsPerBlock() const {
    return schedule.heldLines * across.input * schedule.blockWidth;
  }

  /// Puts the head's result for one block of channels at `start`; `lineStart` is from there.
  void holdHead(KernelBuilder &k, const Pointer &start, const Index &block,
                const std::function<Index(const Index &y)> &lineStart) {
    k.relocate(layers.head, [=, width = schedule.blockWidth](ArrayRef<Index> at) {
      return start + (lineStart(at[1]) + (at[2] - block) * width + at[3]);
    });
  }

  /// Where the ring buffer has each line that the window spans from `first` on. A table keeps the
  /// division out of the window's loops.
  std::function<Index(const Index &)> emitRingTable(KernelBuilder &k, const Index &first) {
    int64_t pitch = across.input * schedule.blockWidth;
    Pointer table = k.array("ring", k.ir().getIndexType(), schedule.heldLines);
    k.loop({"tap", 0, schedule.heldLines}, [&](const Index &tap) {
      (table + tap).store(k.value((first + tap) % schedule.heldLines * pitch));
    });
    return [&k, table, first, last = heldFloatsPerBlock() - pitch](const Index &y) {
      return k.bind((table + (y - first)).load(), 0, last);
    };
  }

  /// How many tasks share out a run's `items`.
  SizeExpr tasksFor(const SizeExpr &items) const {
    double cycles = windowCycles(shape, isa) +
                    (head ? multiplyCycles(schedule.head.gemm, isa) : 0) +
                    (tail ? multiplyCycles(schedule.tail.gemm, isa) : 0);
    return liveTaskCount(schedule.tasks, items, shape.positions().count(), cycles);
  }

  /// The lines and the columns that the summary takes in.
  Box summarized() const {
    return graph::sizesOf(layers.summary) ? graph::limitsOf(layers.summary)
                                          : Box({down.output, across.output});
  }

  static GemmTask taskOf(KernelBuilder &k, const DirectSchedule &layer, const Index &image,
                         const Index &line, const Span &blocks) {
    return {image, {line, line + 1}, {0, k.size(layer.gemm.tiling.liveTiles())}, blocks};
  }

  void emitChannels(KernelBuilder &k) {
    SizeExpr items = shape.positions().size(0) * schedule.blocks;
    shareItems(k, "block", items, tasksFor(items), [&](const Index &item) {
      Index image = item / schedule.blocks;
      ChannelBlock block{item % schedule.blocks, schedule.blockWidth};
      holdHead(k, held, block.number,
               [this](const Index &y) { return y * (across.input * schedule.blockWidth); });
      head->emit(k, taskOf(k, schedule.head, image, 0, {block.number, block.number + 1}));
      k.loop({"y", 0, k.size(down.outputSize())},
             [&](const Index &y) { window.emitLine(k, {image, y}, block); });
      if (layers.summary)
        summarizeMap(k, image, block);
    });
  }

  /// A step gives one line of the group's last layer.
  void emitLines(KernelBuilder &k) {
    int64_t linesPerStep = pool ? layers.pool.getStrides().front() : 1;
    Box steps = (pool ? convShapeOf(layers.pool) : shape).positions().dropBack(1);
    SizeExpr tasks = tasksFor(steps.count());
    Index task = k.task(tasks);
    Index parts = k.size(tasks);
    Span mine = shareOf(k, task, parts, k.size(steps.count()));
    int64_t channels = shape.resultChannels();
    Pointer lines;
    if (tail || pool)
      lines = k.scratch("lines", layers.window.getTensorType().getElementType(),
                        linesPerStep * across.output * channels);
    k.loop({"step", mine.begin, mine.end}, [&](const Index &number) {
      Index image;
      Index step;
      std::tie(image, step) = k.split(number, steps.size(1));
      if (lines)
        k.relocate(layers.window->getResult(0), [=, width = across.output](ArrayRef<Index> at) {
          return lines + (((at[1] - step * linesPerStep) * width + at[2]) * channels + at[3]);
        });
      k.loop({"line", 0, linesPerStep}, [&](const Index &line) {
        emitLine(k, image, step * linesPerStep + line, k.less(mine.begin, number + line));
      });
      if (pool)
        pool->emitLine(k, {image, step}, {0, roundUp(channels, isa.lanes)});
    });
  }

  /// Line `y` of the window, with the head's lines for it, and the tail's or the summary's from it.
  void emitLine(KernelBuilder &k, const Index &image, const Index &y, Val isLaterInTask) {
    Span fresh = head ? linesToAdd(k, y, isLaterInTask) : Span();
    auto ring = head ? emitRingTable(k, y * down.stride - down.pad) : nullptr;
    k.loop({"block", 0, schedule.blocks}, [&](const Index &block) {
      if (head) {
        holdHead(k, held + block * heldFloatsPerBlock(), block, ring);
        k.loop({"y", fresh.begin, fresh.end},
               [&](const Index &line) { emitHeadLine(k, image, line, block); });
      }
      window.emitLine(k, {image, y}, {block, schedule.blockWidth});
      if (layers.summary)
        summarizeLine(k, image, y, {block, schedule.blockWidth});
    });
    auto fetchNextLine = [&](const Index &, const Index &tile) {
      UpcomingLine{layers.window->getOperand(0), down, image, y + 1, across.varies()}.prefetch(
          k, tile, schedule.tail.gemm.tiling.tiles);
    };
    if (tail)
      tail->emit(k, taskOf(k, schedule.tail, image, y, {0, schedule.tail.gemm.blocks()}),
                 head ? nullptr : TileHook(fetchNextLine));
  }

  /// The lines of the head that line `y` of the window reads, less those that the ring has.
  Span linesToAdd(KernelBuilder &k, const Index &y, Val isLaterInTask) const {
    Val follows = k.follows();
    int64_t shared = std::max<int64_t>(0, down.span(1) - down.stride);
    Val hasShared = k.less(0, y) & (isLaterInTask | follows);
    Index kept = k.bind(select(hasShared, k.value(shared), k.value(0)), 0, shared);
    Index first = y * down.stride - down.pad;
    return {k.max(0, first + kept), k.min(k.size(down.inputSize()), first + down.span(1))};
  }

  void emitHeadLine(KernelBuilder &k, const Index &image, const Index &line, const Index &block) {
    UpcomingLine next{layers.head.getInput(), convShapeOf(layers.head).dims.front(), image,
                      line + down.stride, across.varies()};
    int64_t tiles = schedule.head.gemm.tiling.tiles;
    head->emit(k, taskOf(k, schedule.head, image, line, {block, block + 1}),
               [&](const Index &, const Index &tile) {
                 next.prefetch(
                     k, across.varies() ? tile * schedule.blocks + block : block * tiles + tile,
                     schedule.blocks * tiles);
               });
  }

  /// Combines `count` vectors, several side by side to hide the latency of combining.
  Val combineAll(KernelBuilder &k, const Index &count, function_ref<Val(const Index &)> element) {
    graph::Combiner combiner = layers.summary.getCombiner();
    int64_t chains = std::clamp<int64_t>(count.max(), 1, 4);
    auto combineRun = [&](const Index &first, int64_t length, Vals totals) {
      for (int64_t chain = 0; chain < length; ++chain)
        totals[chain] = combine(combiner, totals[chain], element(first + chain));
      return totals;
    };
    Vals totals(chains, identityOf(k, combiner, VectorType::get(isa.lanes, k.f32())));
    totals = BlockedSum::ofReduction(combiner, k.f32())
                 .loop(k, {"run", 0, count / chains}, 1, totals,
                       [&](const Index &run, const Vals &partial) {
                         return combineRun(run * chains, chains, partial);
                       });
    if (std::optional<int64_t> fixed = count.asConstant())
      totals = combineRun(*fixed - *fixed % chains, *fixed % chains, totals);
    else
      totals = k.loop(
          {"rest", count / chains * chains, count}, totals,
          [&](const Index &last, const Vals &partial) { return combineRun(last, 1, partial); });
    Val total = totals.pop_back_val();
    for (Val partial : totals)
      total = combine(combiner, total, partial);
    return total;
  }

  void storeSummary(KernelBuilder &k, const Index &image, const Index &channel, Val totals,
                    Lanes lanes) {
    Index result = image * shape.resultChannels() + channel + lanes.index();
    storeElements(k, layers.summary, delinearize(result, graph::shapeOf(layers.summary)), totals,
                  lanes);
  }

  void summarizeMap(KernelBuilder &k, const Index &image, const ChannelBlock &block) {
    forEachVectorOf(
        k, block, shape.resultChannels(), isa.lanes, [&](const Index &channel, Lanes lanes) {
          Val totals = combineAll(k, k.size(summarized().count()), [&](const Index &pixel) {
            auto [y, x] = k.split(pixel, summarized().size(1));
            Indices at = {image, y, x, channel};
            return k.at(layers.window->getResult(0), at).loadVector(lanes);
          });
          storeSummary(k, image, channel, totals, lanes);
        });
  }

  void summarizeLine(KernelBuilder &k, const Index &image, const Index &y,
                     const ChannelBlock &block) {
    Pointer to = k.opBuffer(lineTotals) + (image * down.output + y) * shape.resultChannels();
    forEachVectorOf(
        k, block, shape.resultChannels(), isa.lanes, [&](const Index &channel, Lanes lanes) {
          Val totals = combineAll(k, k.size(summarized().size(1)), [&](const Index &x) {
            return k.at(layers.window->getResult(0), {image, y, x, channel}).loadVector(lanes);
          });
          (to + channel).storeVector(totals, lanes);
        });
  }

  void launchSummaryOfLines() {
    KernelBuilder k(plan, layers.summary, "totals");
    Pointer from = k.opBuffer(lineTotals);
    double cycles = real(down.output * ceilDiv(shape.resultChannels(), isa.lanes));
    forEachItem(k, "image", shape.positions().size(0), cycles, [&](const Index &image) {
      forEachVector(
          k, "channel", shape.resultChannels(), isa.lanes, [&](const Index &channel, Lanes lanes) {
            Val totals = combineAll(k, k.size(summarized().size(0)), [&](const Index &y) {
              return (from + ((image * down.output + y) * shape.resultChannels() + channel))
                  .loadVector(lanes);
            });
            storeSummary(k, image, channel, totals, lanes);
          });
    });
    k.launch();
  }

  FusedLayers layers;
  const DepthFirstSchedule &schedule;
  const InstructionSet &isa;
  PlanBuilder &plan;
  ConvShape shape;
  const WindowDim &down;
  const WindowDim &across;
  WindowLayer window;
  std::optional<DirectConv> head;
  std::optional<DirectConv> tail;
  std::optional<WindowLayer> pool;
  Pointer held;
  /// The summary of each line of the window.
  OpBuffer lineTotals;
};

} // namespace

SmallVector<Operation *> FusedLayers::ops() const {
  FusedLayers layers = *this;
  SmallVector<Operation *> all = {layers.head, layers.window, layers.tail, layers.summary,
                                  layers.pool};
  llvm::erase(all, nullptr);
  return all;
}

DepthFirstShape FusedLayers::shape() const {
  DepthFirstShape shape{.window = windowShapeOf(window)};
  if (head)
    shape.head = convShapeOf(head);
  if (tail)
    shape.tail = convShapeOf(tail);
  if (pool)
    shape.pool = convShapeOf(pool);
  shape.tailReadsHead = head && !head->hasOneUse();
  return shape;
}

void generateDepthFirst(FusedLayers layers, const DepthFirstSchedule &schedule,
                        const InstructionSet &isa, PlanBuilder &plan) {
  DepthFirstGenerator(layers, schedule, isa, plan).generate();
}

} // namespace castnn::cpu
