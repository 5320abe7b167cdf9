#include "targets/cpu/generate/conv/UnevenPatches.h"

#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/Shapes.h"

using namespace mlir;

namespace castnn::cpu {

UnevenPatches::UnevenPatches(graph::ConvOp op, WinogradVariant variant, int64_t lanes)
    : op(op), shape(convShapeOf(op)), variant(variant), width(lanes), rule(op, variant),
      channelWeights(rule.channelWeights(lanes)) {}

Vals UnevenPatches::sumOverChannels(KernelBuilder &k, const Pointer &weights, const Vals &sums,
                                    function_ref<Vals(const Index &, Lanes, Val, Vals)> add) const {
  auto addVector = [&](const Index &channel, Lanes lanes, const Vals &partial) {
    return add(channel, lanes, (weights + channel).loadVector(Lanes::full(width)), partial);
  };
  Vals whole = k.loop({"channel", 0, shape.inputChannels / width}, sums,
                      [&](const Index &vector, const Vals &partial) {
                        return addVector(vector * width, Lanes::full(width), partial);
                      });
  int64_t rest = shape.inputChannels % width;
  return rest ? addVector(shape.inputChannels - rest, {width, rest}, whole) : whole;
}

Val UnevenPatches::squaresAt(KernelBuilder &k, const Indices &pixel, const Index &channel,
                             Lanes lanes) const {
  Val values = k.at(op.getInput(), joined(pixel, channel + lanes.index())).load(lanes);
  return broadcast(values * values, width);
}

Val UnevenPatches::checkWhile(KernelBuilder &k, const Indices &corner,
                              function_ref<void(const Index &, Lanes, PixelSink)> transform) const {
  auto nearestInside = [&](size_t dim, int64_t line) {
    const WindowDim &sizes = shape.dims[dim];
    return k.max(0, k.min(corner[dim + 1] + (line - sizes.pad), k.size(sizes.inputSize()) - 1));
  };
  SmallVector<Indices> probes;
  for (int64_t row : rule.probedLines())
    for (int64_t column : rule.probedLines())
      probes.push_back({corner[0], nearestInside(0, row), nearestInside(1, column)});

  Pointer weights = k.weights(channelWeights, "energy_weights");
  Val zero = k.floating(0, VectorType::get(width, k.f32()));
  // Those of the probes, and then that of the patch.
  Vals energies = sumOverChannels(k, weights, Vals(probes.size() + 1, zero),
                                  [&](const Index &channel, Lanes lanes, Val weight, Vals sums) {
                                    std::array<Val, 2> chains;
                                    size_t count = 0;
                                    transform(channel, lanes, [&](Val values) {
                                      Val &squares = chains[count++ % chains.size()];
                                      squares =
                                          squares ? fma(values, values, squares) : values * values;
                                    });
                                    sums.back() = fma(chains[0] + chains[1], weight, sums.back());
                                    for (auto [sum, pixel] : llvm::zip(sums, probes))
                                      sum = fma(squaresAt(k, pixel, channel, lanes), weight, sum);
                                    return sums;
                                  });

  Val patch = combineLanes(graph::Combiner::Sum, energies.pop_back_val());
  Val least = patch;
  for (Val lanes : energies) {
    Val probe = combineLanes(graph::Combiner::Sum, lanes);
    least = select(probe < least, probe, least);
  }
  return k.branch(
      rule.isSwamped(least, patch), [&] { return Vals{checkWindows(k, weights, corner)}; },
      [&] { return Vals{k.boolean(false)}; })[0];
}

Val UnevenPatches::checkWindows(KernelBuilder &k, const Pointer &weights,
                                const Indices &corner) const {
  int64_t side = variant.points();
  Index top = corner[1] - shape.dims[0].pad;
  Index left = corner[2] - shape.dims[1].pad;
  Pointer energies = k.array("energies", k.f32(), side * side);
  auto energyOf = [&](const Index &y, const Index &x) {
    return energies + ((y - top) * side + (x - left));
  };
  k.loop({"y", k.max(0, top), k.min(top + side, k.size(shape.dims[0].inputSize()))},
         [&](const Index &y) {
           k.loop({"x", k.max(0, left), k.min(left + side, k.size(shape.dims[1].inputSize()))},
                  [&](const Index &x) {
                    Vals energy = sumOverChannels(
                        k, weights, {k.floating(0, VectorType::get(width, k.f32()))},
                        [&](const Index &channel, Lanes lanes, Val weight, Vals sum) {
                          return Vals{
                              fma(squaresAt(k, {corner[0], y, x}, channel, lanes), weight, sum[0])};
                        });
                    energyOf(y, x).store(combineLanes(graph::Combiner::Sum, energy[0]));
                  });
         });
  return rule.isUneven(k, corner[1], corner[2],
                       [&](const Index &y, const Index &x) { return energyOf(y, x).load(); });
}

void UnevenPatches::emitOutputs(KernelBuilder &k, const Indices &corner, const Index &channel,
                                Lanes lanes, TapSource tapsOf) const {
  const WindowDim &down = shape.dims[0];
  const WindowDim &across = shape.dims[1];
  Lanes whole = Lanes::full(width);
  Pointer accumulators = k.scratch("direct", k.f32(), variant.tile * variant.tile * width);
  auto forEachOutput = [&](function_ref<void(const Index &, const Index &, const Pointer &)> body) {
    k.loop({"y", 0, k.min(variant.tile, k.size(down.outputSize()) - corner[1])},
           [&](const Index &row) {
             k.loop({"x", 0, k.min(variant.tile, k.size(across.outputSize()) - corner[2])},
                    [&](const Index &column) {
                      body(corner[1] + row, corner[2] + column,
                           accumulators + (row * variant.tile + column) * width);
                    });
           });
  };

  Val zero = k.floating(0, k.f32());
  forEachOutput(
      [&](const Index &, const Index &, const Pointer &sum) { sum.storeVector(zero, whole); });
  k.loop({"input", 0, shape.inputChannels}, [&](const Index &input) {
    Vals taps = tapsOf(input);
    forEachOutput([&](const Index &y, const Index &x, const Pointer &sum) {
      Val window;
      for (auto [number, weights] : llvm::enumerate(taps)) {
        auto tap = static_cast<int64_t>(number);
        Index row = y + (tap / variant.window - down.pad);
        Index column = x + (tap % variant.window - across.pad);
        Val value = k.branch(
            k.inRange(row, k.size(down.inputSize())) &
                k.inRange(column, k.size(across.inputSize())),
            [&] { return Vals{k.at(op.getInput(), {corner[0], row, column, input}).load()}; },
            [&] { return Vals{zero}; })[0];
        window = window ? fma(value, weights, window) : value * weights;
      }
      sum.storeVector(sum.loadVector(whole) + window, whole);
    });
  });
  forEachOutput([&](const Index &y, const Index &x, const Pointer &sum) {
    storeElements(k, op, {corner[0], y, x, channel + lanes.index()}, sum.loadVector(whole), lanes);
  });
}

} // namespace castnn::cpu
