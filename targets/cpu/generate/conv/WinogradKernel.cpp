// The kernels for Lavin and Gray's Winograd convolution; `WinogradSchedule` describes their plan.
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/conv/WinogradTransformer.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// A matrix for each point. Odd numbers of cache lines between the points, and between long rows,
/// keep what one transform or one tile touches in different cache sets.
struct PointMatrices {
  PointMatrices(int64_t points, int64_t rows, int64_t columns, int64_t lanes)
      : rowPitch(columns >= longRow ? oddCacheLines(columns) : roundUp(columns, lanes)),
        pointPitch(oddCacheLines(rows * rowPitch)), size(points * pointPitch) {}

  Pointer at(const Index &point, const Index &row, const Index &column) const {
    return base + (point * pointPitch + row * rowPitch + column);
  }

  static constexpr int64_t longRow = 256;

  int64_t rowPitch;
  int64_t pointPitch;
  int64_t size;
  Pointer base;
};

/// Roughly, to transform one vector.
constexpr int64_t cyclesPerPoint = 3;

class WinogradGenerator {
public:
  WinogradGenerator(graph::ConvOp op, const WinogradSchedule &schedule, const InstructionSet &isa,
                    PlanBuilder &plan)
      : op(op), isa(isa), plan(plan), schedule(schedule), gemm(schedule.gemm),
        points(gemm.shape.batch), whole(Lanes::full(isa.lanes)),
        isByBlocks(schedule.filter == WinogradFilter::ByBlocks), filter(plan, op, schedule, isa),
        inputs(inputMatrices()) {}

  void generate() {
    if (schedule.filter == WinogradFilter::OncePerRun)
      launchFilterTransform();
    if (schedule.transformsFirst())
      launchInputTransform();
    if (schedule.sharesPoints)
      launchByPoints();
    else
      launchByBlocks();
  }

private:
  /// Each pass has matrices of its own, so that the passes read all in order.
  PointMatrices inputMatrices() const {
    int64_t rows = schedule.transformsFirst() ? gemm.shape.rows : gemm.maxRowsPerTask();
    if (isByBlocks)
      return {schedule.passes() * points, rows, schedule.passDepth(), isa.lanes};
    // A piece ends with a whole vector, whose spare lanes the next one overwrites.
    int64_t spare = roundUp(schedule.channels(), isa.lanes) - schedule.channels();
    return {points, rows, gemm.shape.depth + spare, isa.lanes};
  }

  void transformInput(const WinogradTransformer &transformer, const Index &patch) const {
    auto place = [&](const Index &piece, const Index &channel) {
      if (!isByBlocks)
        return inputs.at(0, patch, piece * schedule.channels() + channel);
      Index pass = piece * schedule.passesPerPiece() + channel / schedule.passDepth();
      return inputs.at(pass * points, patch, channel % schedule.passDepth());
    };
    (flags + patch).store(transformer.transformInput(patch, place, inputs.pointPitch));
  }

  void launchFilterTransform() {
    KernelBuilder k(plan, op, "winograd_filter");
    sharedFilter = plan.opWorkspace().reserve("filter", k.f32(), filter.transformedSize());
    Pointer transformed = k.opBuffer(sharedFilter);
    WinogradTaps::Bound taps(k, filter);
    double cycles = real(cyclesPerPoint * filter.transformedSize()) / real(isa.lanes * panels());
    forEachItem(k, "panel", panels(), cycles,
                [&](const Index &panel) { taps.transformPanel(panel, transformed); });
    k.launch();
  }

  void launchInputTransform() {
    KernelBuilder k(plan, op, "winograd_input");
    sharedInputs = plan.opWorkspace().reserve("patches", k.f32(), inputs.size);
    inputs.base = k.opBuffer(sharedInputs);
    sharedFlags = plan.opWorkspace().reserve("uneven", k.ir().getI1Type(), gemm.shape.rows);
    flags = k.opBuffer(sharedFlags);
    WinogradTransformer transformer(k, op, schedule, isa.lanes);
    double cycles = real(cyclesPerPoint * points * ceilDiv(gemm.shape.depth, isa.lanes));
    forEachItem(k, "patch", schedule.patches.count(), cycles,
                [&](const Index &patch) { transformInput(transformer, patch); });
    k.launch();
  }

  void launchByBlocks() {
    KernelBuilder k(plan, op, "winograd");
    GemmTask task = beginTask(k, gemm, 1, isa);
    Span rows = rowsOf(k, gemm.tiling, task.tiles);
    WinogradTransformer transformer(k, op, schedule, isa.lanes);
    WinogradTaps::Bound taps(k, filter);
    Pointer weights = isByBlocks ? Pointer() : wholeFilter(k);
    if (schedule.transformsFirst()) {
      inputs.base = k.opBuffer(sharedInputs);
      flags = k.opBuffer(sharedFlags);
    } else {
      flags = k.scratch("uneven", k.ir().getI1Type(), gemm.maxRowsPerTask()) + rows.begin * -1;
      inputs.base = k.scratch("patches", k.f32(), inputs.size) + rows.begin * -inputs.rowPitch;
      k.loop({"patch", rows.begin, rows.end},
             [&](const Index &patch) { transformInput(transformer, patch); });
    }
    PointMatrices accumulators(points, gemm.maxRowsPerTask(), gemm.blockWidth(), isa.lanes);
    Pointer zeros;
    if (isByBlocks && schedule.passes() > 1)
      zeros = emitZeros(k, accumulators.pointPitch, isa.lanes);
    k.loop({"block", task.blocks.begin, task.blocks.end}, [&](const Index &block) {
      accumulators.base = k.scratch("accumulators", k.f32(), accumulators.size) +
                          (rows.begin * -accumulators.rowPitch - block * gemm.blockWidth());
      if (isByBlocks)
        emitPasses(k, task, block, taps, accumulators, rows.begin, zeros);
      else
        emitGemms(k, task, block, weights, accumulators);
      k.loop({"patch", rows.begin, rows.end}, [&](const Index &patch) {
        transformer.emitOutputs(patch, (flags + patch).load(), {block, gemm.blockWidth()},
                                accumulators.at(0, patch, 0), accumulators.pointPitch, taps);
      });
    });
    k.launch();
  }

  void launchByPoints() {
    PointMatrices accumulators(points, gemm.shape.rows, gemm.shape.columns, isa.lanes);
    OpBuffer sharedAccumulators =
        plan.opWorkspace().reserve("accumulators", sharedInputs.element, accumulators.size);
    {
      KernelBuilder k(plan, op, "winograd_gemm");
      inputs.base = k.opBuffer(sharedInputs);
      accumulators.base = k.opBuffer(sharedAccumulators);
      Pointer weights = wholeFilter(k);
      GemmTask task = beginTask(k, gemm, points, isa);
      k.loop({"block", 0, gemm.blocks()}, [&](const Index &block) {
        Index isLastBlock = (block + 1) / gemm.blocks();
        int64_t blockSize = gemm.blockWidth() * gemm.shape.depth;
        Index next = isLastBlock * (filter.pointPitch() - gemm.blocks() * blockSize) + blockSize;
        multiplyAtPoint(k, task, block, task.batch, weights, next, accumulators);
      });
      k.launch();
    }
    KernelBuilder k(plan, op, "winograd_output");
    accumulators.base = k.opBuffer(sharedAccumulators);
    flags = k.opBuffer(sharedFlags);
    WinogradTransformer transformer(k, op, schedule, isa.lanes);
    WinogradTaps::Bound taps(k, filter);
    int64_t width = roundUp(gemm.shape.columns, isa.lanes);
    forEachItem(k, "patch", schedule.patches.count(),
                real(cyclesPerPoint * points * width) / real(isa.lanes), [&](const Index &patch) {
                  transformer.emitOutputs(patch, (flags + patch).load(), {0, width},
                                          accumulators.at(0, patch, 0), accumulators.pointPitch,
                                          taps);
                });
    k.launch();
  }

  int64_t panels() const { return ceilDiv(gemm.shape.columns, gemm.panelWidth); }

  /// The filter at each point, packed as that point's right operand.
  Pointer wholeFilter(KernelBuilder &k) const {
    if (schedule.filter == WinogradFilter::Stored)
      return k.weights(filter.transformed(), "filter");
    if (schedule.filter == WinogradFilter::OncePerRun)
      return k.opBuffer(sharedFilter);
    Pointer transformed = k.scratch("filter", k.f32(), filter.transformedSize());
    WinogradTaps::Bound taps(k, filter);
    k.when(~k.follows(), [&] {
      k.loop({"panel", 0, panels()},
             [&](const Index &panel) { taps.transformPanel(panel, transformed); });
    });
    return transformed;
  }

  void emitGemms(KernelBuilder &k, const GemmTask &task, const Index &block, const Pointer &weights,
                 const PointMatrices &accumulators) {
    int64_t pitch = filter.pointPitch();
    int64_t nextBlock = gemm.blocks() > 1 ? gemm.blockWidth() * gemm.shape.depth : 0;
    k.loop({"point", 0, points}, [&](const Index &point) {
      Index isLastPoint = (point + 1) / points;
      multiplyAtPoint(k, task, block, point, weights,
                      isLastPoint * (nextBlock - points * pitch) + pitch, accumulators);
    });
  }

  void multiplyAtPoint(KernelBuilder &k, const GemmTask &task, const Index &block,
                       const Index &point, const Pointer &weights, const Index &nextBlock,
                       const PointMatrices &accumulators) {
    auto row = [&](const Index &, const Index &patch) { return inputs.at(point, patch, 0); };
    auto finish = [&](const Index &, const Index &patch, const Index &column, Val values, Lanes) {
      accumulators.at(point, patch, column).storeVector(values, whole);
    };
    multiplyBlock(k, isa, gemm, task, block,
                  {.row = row,
                   .depth = {{gemm.shape.depth, 1}},
                   .panels = weights + point * filter.pointPitch(),
                   .nextBlock = nextBlock,
                   .finish = finish});
  }

  /// Each pass transforms its block of the filter, and adds its products at every point.
  void emitPasses(KernelBuilder &k, const GemmTask &task, const Index &block,
                  const WinogradTaps::Bound &taps, const PointMatrices &accumulators,
                  const Index &firstPatch, const Pointer &zeros) {
    GemmSchedule passGemm = schedule.passGemm();
    int64_t depth = schedule.passDepth();
    int64_t perBlock = gemm.blockWidth() / gemm.panelWidth;
    int64_t pitch = oddCacheLines(gemm.blockWidth() * depth);
    Index firstColumn = block * gemm.blockWidth();
    int64_t atOnce = schedule.byRows ? schedule.axes.across().points() : points;
    Pointer weights = k.scratch("filter", k.f32(), atOnce * pitch) + firstColumn * -depth;
    auto emitPart = [&](const Index &pass, const Index &part) {
      Index first = pass % schedule.passesPerPiece() * depth;
      Index count = k.min(schedule.channels() - first, depth);
      taps.transform({pass / schedule.passesPerPiece(),
                      {first, first + count},
                      {block * perBlock, k.min((block + 1) * perBlock, panels())},
                      atOnce < points ? std::optional(part) : std::nullopt},
                     weights, depth, pitch);
      k.loop({"point", 0, atOnce}, [&](const Index &inPart) {
        Index point = part * atOnce + inPart;
        Pointer sums = accumulators.at(point, firstPatch, firstColumn);
        Pointer earlier = zeros ? select(k.less(0, pass), sums, zeros) : Pointer();
        auto row = [&](const Index &, const Index &patch) {
          return inputs.at(pass * points + point, patch, 0);
        };
        auto finish = [&](const Index &, const Index &patch, const Index &column, Val values,
                          Lanes) {
          Index offset = (patch - firstPatch) * accumulators.rowPitch + (column - firstColumn);
          (sums + offset)
              .storeVector(earlier ? values + (earlier + offset).loadVector(whole) : values, whole);
        };
        auto beforeTile = [&](const Index &, const Index &tile) {
          if (gemm.prefetches)
            prefetchNextPass(k, taps, block, pass, (tile - task.tiles.begin) * points + point);
        };
        multiplyBlock(k, isa, passGemm, task, block,
                      {.row = row,
                       .depth = {{depth, 1}},
                       .panels = weights + inPart * pitch,
                       .finish = finish,
                       .beforeTile = beforeTile,
                       .liveDepth = count == depth ? std::nullopt : std::optional(count)});
      });
    };
    k.loop({"pass", 0, schedule.passes()}, [&](const Index &pass) {
      k.loop({"row", 0, points / atOnce}, [&](const Index &part) { emitPart(pass, part); });
    });
  }

  /// The tiles of a pass each fetch a `slice` of the channels that are transformed next.
  void prefetchNextPass(KernelBuilder &k, const WinogradTaps::Bound &taps, const Index &block,
                        const Index &pass, const Index &slice) {
    int64_t depth = schedule.passDepth();
    int64_t leastTiles = gemm.shape.live ? 1 : gemm.tiling.tiles / gemm.tileTasks;
    int64_t perSlice = ceilDiv(depth, leastTiles * points);
    Index next = (pass + 1) % schedule.passes();
    Index column = (block + (pass + 1) / schedule.passes()) * gemm.blockWidth();
    k.when(k.less(slice * perSlice, depth), [&] {
      k.loop({"channel", 0, perSlice}, [&](const Index &channel) {
        taps.prefetch(next / schedule.passesPerPiece(),
                      next % schedule.passesPerPiece() * depth + slice * perSlice + channel,
                      column);
      });
    });
  }

  graph::ConvOp op;
  const InstructionSet &isa;
  PlanBuilder &plan;
  const WinogradSchedule &schedule;
  const GemmSchedule &gemm;
  int64_t points;
  Lanes whole;
  bool isByBlocks;
  WinogradTaps filter;
  /// The transformed patches, and whether each is uneven, in the kernel that is being built.
  PointMatrices inputs;
  Pointer flags;
  /// What kernels of their own make.
  OpBuffer sharedFilter;
  OpBuffer sharedInputs;
  OpBuffer sharedFlags;
};

} // namespace

void generateWinograd(graph::ConvOp op, const WinogradSchedule &schedule, const InstructionSet &isa,
                      PlanBuilder &plan) {
  WinogradGenerator(op, schedule, isa, plan).generate();
}

} // namespace castnn::cpu
