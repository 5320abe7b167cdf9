// The kernels for Lavin and Gray's Winograd convolution F(m x m, r x r); `WinogradSchedule`
// describes their plan.
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/WinogradTransforms.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/conv/CompressedWinograd.h"
#include "targets/cpu/generate/conv/UnevenPatches.h"
#include "targets/cpu/generate/gemm/Gemm.h"
#include "targets/cpu/generate/gemm/PackedOperand.h"
#include "targets/cpu/schedule/WinogradSchedule.h"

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
  WinogradGenerator(graph::ConvOp op, const WinogradSchedule &schedule, const InstructionSet &isa)
      : op(op), isa(isa), shape(convShapeOf(op)), schedule(schedule), gemm(schedule.gemm),
        matrices(winogradMatrices(schedule.variant)), side(schedule.variant.points()),
        points(side * side), whole(Lanes::full(isa.lanes)),
        uneven(op, schedule.variant, isa.lanes) {}

  void generate(PlanBuilder &plan) {
    int64_t patches = gemm.shape.rows;
    PointMatrices inputs(points, schedule.transformsFirst() ? patches : gemm.maxRowsPerTask(),
                         shape.inputChannels, isa.lanes);
    if (schedule.transformsFirst()) {
      KernelBuilder k(plan, op, "winograd_input");
      sharedInputs = plan.opWorkspace().reserve("patches", k.f32(), inputs.size);
      inputs.base = k.opBuffer(sharedInputs);
      sharedFlags = plan.opWorkspace().reserve("uneven", k.ir().getI1Type(), patches);
      flags = k.opBuffer(sharedFlags);
      Pointer zeros = emitZeros(k);
      double cycles = real(cyclesPerPoint * points * ceilDiv(shape.inputChannels, isa.lanes));
      forEachItem(k, "patch", schedule.patches.count(), cycles,
                  [&](const Index &patch) { emitInputTransform(k, patch, zeros, inputs); });
      k.launch();
    }
    if (schedule.sharesPoints)
      return launchByPoints(plan, inputs);

    KernelBuilder k(plan, op, "winograd");
    GemmTask task = beginTask(k, gemm, 1, isa);
    Span rows = rowsOf(k, gemm.tiling, task.tiles);
    if (schedule.transformsFirst()) {
      inputs.base = k.opBuffer(sharedInputs);
      flags = k.opBuffer(sharedFlags);
    } else {
      flags = k.scratch("uneven", k.ir().getI1Type(), gemm.maxRowsPerTask()) + rows.begin * -1;
      Pointer zeros = emitZeros(k);
      inputs.base = k.scratch("patches", k.f32(), inputs.size) + rows.begin * -inputs.rowPitch;
      k.loop({"patch", rows.begin, rows.end},
             [&](const Index &patch) { emitInputTransform(k, patch, zeros, inputs); });
    }
    Pointer weights;
    if (schedule.filter == WinogradFilter::Stored)
      weights = k.weights(transformedFilter());
    else
      compressed.emplace(k, op, schedule, isa.lanes);
    k.loop({"block", task.blocks.begin, task.blocks.end}, [&](const Index &block) {
      PointMatrices accumulators(points, gemm.maxRowsPerTask(), gemm.blockWidth(), isa.lanes);
      accumulators.base = k.scratch("accumulators", k.f32(), accumulators.size) +
                          (rows.begin * -accumulators.rowPitch - block * gemm.blockWidth());
      emitGemms(k, task, block, inputs, weights, accumulators);
      k.loop({"patch", rows.begin, rows.end}, [&](const Index &patch) {
        emitOutputs(k, patch, {block, gemm.blockWidth()}, accumulators, weights);
      });
    });
    k.launch();
  }

private:
  void launchByPoints(PlanBuilder &plan, PointMatrices inputs) {
    int64_t patches = gemm.shape.rows;
    PointMatrices accumulators(points, patches, shape.outputChannels, isa.lanes);
    OpBuffer sharedAccumulators =
        plan.opWorkspace().reserve("accumulators", sharedInputs.element, accumulators.size);
    HostTensor filter = transformedFilter();
    {
      KernelBuilder k(plan, op, "winograd_gemm");
      inputs.base = k.opBuffer(sharedInputs);
      accumulators.base = k.opBuffer(sharedAccumulators);
      Pointer weights = k.weights(filter);
      GemmTask task = beginTask(k, gemm, points, isa);
      k.loop({"block", 0, gemm.blocks()}, [&](const Index &block) {
        Index isLastBlock = (block + 1) / gemm.blocks();
        int64_t blockSize = gemm.blockWidth() * shape.inputChannels;
        Index next = isLastBlock * (gemm.packedSize() - gemm.blocks() * blockSize) + blockSize;
        multiplyAtPoint(k, task, block, task.batch, inputs, weights, next, accumulators);
      });
      k.launch();
    }
    KernelBuilder k(plan, op, "winograd_output");
    accumulators.base = k.opBuffer(sharedAccumulators);
    flags = k.opBuffer(sharedFlags);
    Pointer weights = k.weights(filter);
    int64_t width = roundUp(shape.outputChannels, isa.lanes);
    forEachItem(k, "patch", schedule.patches.count(),
                real(cyclesPerPoint * points * width) / real(isa.lanes), [&](const Index &patch) {
                  emitOutputs(k, patch, {0, width}, accumulators, weights);
                });
    k.launch();
  }

  /// The filter at each point, packed as that point's right operand.
  HostTensor transformedFilter() {
    int64_t taps = shape.taps();
    HostTensor packed = packPanels(
        op.getFilter(), {taps, shape.inputChannels, shape.outputChannels, gemm.panelWidth},
        [&](const Index &tap, const Index &channel, const Index &column) {
          return joined(joined(column, delinearize(tap, shape.windowSizes())), channel);
        });
    constexpr int64_t run = 256;
    int64_t size = gemm.packedSize();
    HostTensor result = HostTensor::zeros(packed.type().clone({points * size}));
    for (int64_t first = 0; first < size; first += run) {
      int64_t count = std::min(run, size - first);
      std::vector<double> filters(taps * count);
      for (int64_t tap = 0; tap < taps; ++tap)
        std::copy_n(&packed.values<float>()[tap * size + first], count, &filters[tap * count]);
      std::vector<double> transformed = transformFilters(matrices, filters, count);
      for (int64_t point = 0; point < points; ++point)
        std::copy_n(&transformed[point * count], count,
                    &result.mutableValues<float>()[point * size + first]);
    }
    return result;
  }

  /// The image, and the row and column of the patch's first output.
  Indices cornerOf(KernelBuilder &k, const Index &patch) const {
    Indices at = k.delinearize(patch, schedule.patches);
    return {at[0], at[1] * schedule.variant.tile, at[2] * schedule.variant.tile};
  }

  /// What stands for a pixel outside the input.
  Pointer emitZeros(KernelBuilder &k) {
    int64_t size = roundUp(shape.inputChannels, isa.lanes);
    Pointer zeros = k.scratch("zeros", k.f32(), size);
    forEachVector(k, "channel", size, isa.lanes, [&](const Index &channel, Lanes) {
      (zeros + channel).storeVector(k.floating(0, k.f32()), whole);
    });
    return zeros;
  }

  void emitInputTransform(KernelBuilder &k, const Index &patch, const Pointer &zeros,
                          const PointMatrices &inputs) {
    Indices corner = cornerOf(k, patch);
    int64_t channelStride = stridesOf(op.getInput()).back();
    bool isContiguous = channelStride == 1 || shape.inputChannels == 1;
    SmallVector<Val> inside;
    SmallVector<Pointer> pixels;
    for (int64_t point = 0; point < points; ++point) {
      Index y = corner[1] + (point / side - shape.dims[0].pad);
      Index x = corner[2] + (point % side - shape.dims[1].pad);
      inside.push_back(k.inRange(y, k.size(shape.dims[0].inputSize())) &
                       k.inRange(x, k.size(shape.dims[1].inputSize())));
      Pointer pixel = k.at(op.getInput(), {corner[0], y, x, 0});
      pixels.push_back(isContiguous ? select(inside.back(), pixel, zeros) : pixel);
    }
    auto transform = [&](const Index &channel, Lanes lanes, UnevenPatches::PixelSink check) {
      auto loadPixel = [&](int64_t point) {
        const Pointer &pixel = pixels[point];
        if (isContiguous)
          return (pixel + channel).loadVector(lanes);
        auto gather = [&] {
          return Vals{broadcast((pixel + (channel + lanes.index()) * channelStride).load(lanes),
                                isa.lanes)};
        };
        return k.branch(inside[point], gather, [&] { return Vals{zeros.loadVector(whole)}; })[0];
      };
      auto load = [&](int64_t y, int64_t x) {
        Val values = loadPixel(y * side + x);
        check(values);
        return values;
      };
      transformPatch(matrices, load, [&](int64_t y, const Vals &values) {
        for (int64_t x = 0; x < side; ++x)
          inputs.at(y * side + x, patch, channel).storeVector(values[x], whole);
      });
    };
    (flags + patch).store(uneven.checkWhile(k, corner, transform));
  }

  void emitGemms(KernelBuilder &k, const GemmTask &task, const Index &block,
                 const PointMatrices &inputs, const Pointer &weights,
                 const PointMatrices &accumulators) {
    int64_t pointSize = gemm.packedSize();
    int64_t blockSize = gemm.blockWidth() * shape.inputChannels;
    k.loop({"point", 0, points}, [&](const Index &point) {
      Index isLastPoint = (point + 1) / points;
      int64_t nextBlock = gemm.blocks() > 1 ? blockSize : 0;
      multiplyAtPoint(k, task, block, point, inputs, weights,
                      isLastPoint * (nextBlock - points * pointSize) + pointSize, accumulators);
    });
  }

  void multiplyAtPoint(KernelBuilder &k, const GemmTask &task, const Index &block,
                       const Index &point, const PointMatrices &inputs, const Pointer &weights,
                       const Index &nextBlock, const PointMatrices &accumulators) {
    auto row = [&](const Index &, const Index &patch) { return inputs.at(point, patch, 0); };
    auto finish = [&](const Index &, const Index &patch, const Index &column, Val values, Lanes) {
      accumulators.at(point, patch, column).storeVector(values, whole);
    };
    multiplyBlock(k, isa, gemm, task, block,
                  {.row = row,
                   .depth = {{shape.inputChannels, 1}},
                   .panels = compressed ? compressed->panelsAt(point, block)
                                        : weights + point * gemm.packedSize(),
                   .nextBlock = nextBlock,
                   .finish = finish});
  }

  void emitOutputs(KernelBuilder &k, const Index &patch, const ChannelBlock &block,
                   const PointMatrices &accumulators, const Pointer &weights) {
    auto direct = [&](const Index &channel, Lanes lanes) {
      uneven.emitOutputs(k, cornerOf(k, patch), channel, lanes,
                         [&](const Index &input) { return tapsAt(weights, input, channel); });
    };
    auto transformed = [&](const Index &channel, Lanes lanes) {
      emitOutputTransform(k, patch, channel, lanes, accumulators);
    };
    k.when((flags + patch).load(),
           [&] { forEachVectorOf(k, block, shape.outputChannels, isa.lanes, direct); },
           [&] { forEachVectorOf(k, block, shape.outputChannels, isa.lanes, transformed); });
  }

  Vals tapsAt(const Pointer &weights, const Index &input, const Index &column) const {
    if (compressed)
      return compressed->tapsAt(input, column);
    int64_t width = gemm.panelWidth;
    Pointer first =
        weights + ((column / width * shape.inputChannels + input) * width + column % width);
    return uneven.guard().recoverTaps(
        [&](int64_t point) { return (first + point * gemm.packedSize()).loadVector(whole); });
  }

  void emitOutputTransform(KernelBuilder &k, const Index &patch, const Index &channel, Lanes lanes,
                           const PointMatrices &accumulators) {
    Indices corner = cornerOf(k, patch);
    auto load = [&](int64_t y, int64_t x) {
      return accumulators.at(y * side + x, patch, channel).loadVector(whole);
    };
    transformAccumulators(matrices, load, [&](int64_t row, const Vals &values) {
      Index y = corner[1] + row;
      k.when(k.less(y, k.size(shape.dims[0].outputSize())), [&] {
        finishRows(
            k, values, 1, isHeavy(op.getEpilogue()), [&](const Index &column, int64_t, Val value) {
              Index x = corner[2] + column;
              k.when(k.less(x, k.size(shape.dims[1].outputSize())), [&] {
                storeElements(k, op, {corner[0], y, x, channel + lanes.index()}, value, lanes);
              });
            });
      });
    });
  }

  graph::ConvOp op;
  const InstructionSet &isa;
  ConvShape shape;
  const WinogradSchedule &schedule;
  const GemmSchedule &gemm;
  WinogradMatrices matrices;
  int64_t side;
  int64_t points;
  Lanes whole;
  UnevenPatches uneven;
  /// The transformed patches, where a kernel of their own makes them.
  OpBuffer sharedInputs;
  OpBuffer sharedFlags;
  /// Whether each patch is uneven, in the kernel that is being built.
  Pointer flags;
  std::optional<CompressedWinogradFilter> compressed;
};

} // namespace

void generateWinograd(graph::ConvOp op, const WinogradSchedule &schedule, const InstructionSet &isa,
                      PlanBuilder &plan) {
  WinogradGenerator(op, schedule, isa).generate(plan);
}

} // namespace castnn::cpu
