#include "targets/cpu/generate/conv/WinogradTransformer.h"

#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/WinogradGuard.h"

using namespace mlir;

namespace castnn::cpu {

WinogradTransformer::WinogradTransformer(KernelBuilder &k, graph::ConvOp op,
                                         const WinogradSchedule &schedule, int64_t lanes)
    : k(k), op(op), schedule(schedule), axes(schedule.axes),
      matrices{axes.down().matrices(), axes.across().matrices()}, whole(Lanes::full(lanes)),
      patches(k, op, schedule, lanes), uneven(k, op, axes, patches, lanes) {}

Val WinogradTransformer::transformInput(const Index &patch, InputPlace place,
                                        int64_t pointPitch) const {
  Pointer weights = k.weights(WinogradGuard::channelWeights(op, whole.width), "energy_weights");
  Indices corner = patches.cornerOf(patch);
  int64_t side = axes.across().points();
  auto transformPiece = [&](const Indices &piece, const Vals &energy) {
    SmallVector<WinogradPatches::Pixel> pixels;
    for (int64_t point = 0; point < axes.points(); ++point) {
      Indices lines = delinearize(point, axes.sizes(&WinogradAxis::points));
      for (auto [line, number, axis] : llvm::zip_equal(lines, piece, axes.all()))
        line += number * axis.taps;
      pixels.push_back(patches.pixelAt(patches.inputAt(corner, lines)));
    }
    auto transformVector = [&](const Index &channel, Lanes lanes) {
      std::array<Val, 2> chains;
      auto load = [&](int64_t y, int64_t x) {
        Val values = patches.loadVector(pixels[y * side + x], channel, lanes);
        Val &squares = chains[(y + x) % 2];
        squares = squares ? fma(values, values, squares) : values * values;
        return values;
      };
      Pointer first =
          place(linearize(piece, axes.sizes(&WinogradAxis::pieces)), channel).pinned("points");
      transformPatch(matrices, load, [&](int64_t y, const Vals &values) {
        for (int64_t x = 0; x < side; ++x)
          (first + (y * side + x) * pointPitch).storeVector(values[x], whole);
      });
      return chains[0] + chains[1];
    };
    return Vals{uneven.addEnergy(weights, energy[0], transformVector)};
  };
  Shape pieces = axes.sizes(&WinogradAxis::pieces);
  Vals energy = k.loopNest("piece", Indices(pieces.begin(), pieces.end()),
                           {k.floating(0, VectorType::get(whole.width, k.f32()))}, transformPiece);
  return uneven.isUneven(weights, corner, energy[0]);
}

void WinogradTransformer::emitOutputs(const Index &patch, Val isUneven, const ChannelBlock &block,
                                      const Pointer &accumulators, int64_t pointPitch,
                                      const WinogradTaps::Bound &taps) const {
  Indices corner = patches.cornerOf(patch);
  auto direct = [&](const Index &channel, Lanes lanes) {
    uneven.emitOutputs(corner, channel, lanes, taps);
  };
  auto transformed = [&](const Index &channel, Lanes lanes) {
    transformOutput(corner, channel, lanes, (accumulators + channel).pinned("points"), pointPitch);
  };
  int64_t channels = schedule.gemm.shape.columns;
  k.when(
      isUneven, [&] { forEachVectorOf(k, block, channels, whole.width, direct); },
      [&] { forEachVectorOf(k, block, channels, whole.width, transformed); });
}

void WinogradTransformer::transformOutput(const Indices &corner, const Index &channel, Lanes lanes,
                                          const Pointer &accumulators, int64_t pointPitch) const {
  WinogradAxis across = axes.across();
  auto load = [&](int64_t y, int64_t x) {
    return (accumulators + (y * across.points() + x) * pointPitch).loadVector(whole);
  };
  transformAccumulators(matrices, load, [&](int64_t row, const Vals &values) {
    auto outputAt = [&](const Index &column) {
      Indices lines = delinearize(column + row * across.tile, axes.sizes(&WinogradAxis::tile));
      return patches.outputAt(corner, lines);
    };
    auto store = [&](const Index &column, int64_t, Val value) {
      Indices at = outputAt(column);
      k.when(patches.hasOutput(at),
             [&] { storeElements(k, op, joined(at, channel + lanes.index()), value, lanes); });
    };
    k.when(patches.hasOutput(outputAt(0)),
           [&] { finishRows(k, values, 1, isHeavy(op.getEpilogue()), store); });
  });
}

} // namespace castnn::cpu
