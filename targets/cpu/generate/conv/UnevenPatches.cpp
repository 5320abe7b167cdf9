#include "targets/cpu/generate/conv/UnevenPatches.h"

#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/WinogradGuard.h"
#include "compiler/select/Shapes.h"

using namespace mlir;

namespace castnn::cpu {

static Indices asIndices(const Shape &sizes) { return {sizes.begin(), sizes.end()}; }

static Indices added(Indices lhs, ArrayRef<Index> rhs) {
  for (auto [sum, term] : llvm::zip_equal(lhs, rhs))
    sum += term;
  return lhs;
}

UnevenPatches::UnevenPatches(KernelBuilder &k, graph::ConvOp op, const WinogradAxes &axes,
                             const WinogradPatches &patches, int64_t lanes)
    : k(k), op(op), shape(convShapeOf(op)), axes(axes), patches(patches), width(lanes) {}

Vals UnevenPatches::addEnergies(const Pointer &channelWeights, const Vals &energies,
                                function_ref<Vals(const Index &, Lanes)> squares) const {
  auto addVector = [&](const Index &channel, Lanes lanes, Vals sums) {
    Vals terms = squares(channel, lanes);
    Val weights = (channelWeights + channel).loadVector(Lanes::full(width));
    for (auto [sum, term] : llvm::zip_equal(sums, terms))
      sum = fma(term, weights, sum);
    return sums;
  };
  Vals whole = k.loop({"channel", 0, shape.inputChannels / width}, energies,
                      [&](const Index &vector, const Vals &partial) {
                        return addVector(vector * width, Lanes::full(width), partial);
                      });
  int64_t rest = shape.inputChannels % width;
  return rest ? addVector(shape.inputChannels - rest, {width, rest}, whole) : whole;
}

Val UnevenPatches::addEnergy(const Pointer &channelWeights, Val energy, Squares squares) const {
  return addEnergies(channelWeights, {energy}, [&](const Index &channel, Lanes lanes) {
    return Vals{squares(channel, lanes)};
  })[0];
}

Vals UnevenPatches::energiesOf(const Pointer &channelWeights, ArrayRef<Indices> positions) const {
  auto pixels =
      llvm::map_to_vector(positions, [&](const Indices &at) { return patches.pixelAt(at); });
  Vals energies = addEnergies(
      channelWeights, Vals(pixels.size(), k.floating(0, VectorType::get(width, k.f32()))),
      [&](const Index &channel, Lanes lanes) {
        return llvm::map_to_vector<4>(pixels, [&](const WinogradPatches::Pixel &pixel) {
          Val values = patches.loadVector(pixel, channel, lanes);
          return values * values;
        });
      });
  for (Val &energy : energies)
    energy = combineLanes(graph::Combiner::Sum, energy);
  return energies;
}

/// Pixels of which every window holds one. A window that holds one outside the input also holds the
/// nearest inside that is whole dilations away, so that takes its place.
SmallVector<Indices> UnevenPatches::probesOf(const Indices &corner) const {
  Indices first = patches.inputAt(corner, Indices(shape.dims.size()));
  SmallVector<Indices> probes = {{corner.front()}};
  for (auto [start, axis] : llvm::zip_equal(llvm::drop_begin(first), axes.all())) {
    const WindowDim &dim = axis.dim;
    Index last = k.size(dim.inputSize()) - 1;
    SmallVector<Indices> longer;
    for (int64_t output = 0; output < axis.tile; output += dim.window) {
      int64_t line = std::min(output + dim.window, std::max(axis.tile, dim.window)) - 1;
      Index probe = start + line * dim.dilation;
      probe = k.min(probe, last - (last - probe) % dim.dilation);
      probe = k.max(probe, probe % dim.dilation);
      for (const Indices &outer : probes)
        longer.push_back(joined(outer, probe));
    }
    probes = std::move(longer);
  }
  return probes;
}

Val UnevenPatches::isSwamped(Val window, Val patch) const {
  double pixels = real(product(axes.sizes(&WinogradAxis::lines)));
  return WinogradGuard::isSwamped(window, patch, pixels / real(shape.taps()));
}

Val UnevenPatches::isUneven(const Pointer &channelWeights, const Indices &corner,
                            Val energy) const {
  Val patch = combineLanes(graph::Combiner::Sum, energy);
  Val least = patch;
  for (Val probe : energiesOf(channelWeights, probesOf(corner)))
    least = select(probe < least, probe, least);
  return k.branch(
      isSwamped(least, patch), [&] { return Vals{checkWindows(channelWeights, corner)}; },
      [&] { return Vals{k.boolean(false)}; })[0];
}

Val UnevenPatches::checkWindows(const Pointer &channelWeights, const Indices &corner) const {
  Shape lines = axes.sizes(&WinogradAxis::lines);
  Pointer energies = k.scratch("energies", k.f32(), product(lines));
  Vals zero = {k.floating(0, k.f32())};
  Val patch = k.loopNest("line", asIndices(lines), zero, [&](const Indices &at, const Vals &sum) {
    Val energy = energiesOf(channelWeights, patches.inputAt(corner, at))[0];
    (energies + linearize(at, lines)).store(energy);
    return Vals{sum[0] + energy};
  })[0];
  auto takeLeast = [&](const Indices &output, const Vals &least) {
    Val window = k.loopNest(
        "tap", asIndices(shape.windowSizes()), zero, [&](const Indices &tap, const Vals &sum) {
          return Vals{sum[0] + (energies + linearize(added(output, tap), lines)).load()};
        })[0];
    Val exists = patches.hasOutput(patches.outputAt(corner, output));
    return Vals{select(exists & (window < least[0]), window, least[0])};
  };
  Indices tile = asIndices(axes.sizes(&WinogradAxis::tile));
  return isSwamped(k.loopNest("output", tile, {patch}, takeLeast)[0], patch);
}

void UnevenPatches::emitOutputs(const Indices &corner, const Index &channel, Lanes lanes,
                                const WinogradTaps::Bound &taps) const {
  Shape tile = axes.sizes(&WinogradAxis::tile);
  int64_t perRow = axes.across().tile;
  BlockedSum blocks = BlockedSum::ofProducts(k.f32());
  k.loop({"row", 0, axes.down().tile}, [&](const Index &row) {
    auto linesOf = [&](const Index &column) { return delinearize(row * perRow + column, tile); };
    auto addTap = [&](const Indices &tap, const Vals &earlier) {
      SmallVector<WinogradPatches::Pixel> pixels;
      for (int64_t column = 0; column < perRow; ++column)
        pixels.push_back(patches.pixelAt(patches.inputAt(corner, added(linesOf(column), tap))));
      return blocks.loop(k, {"input", 0, shape.inputChannels}, 1, earlier,
                         [&](const Index &input, Vals sums) {
                           Val weights = broadcast(taps.load(tap, input, channel), width);
                           for (auto [sum, pixel] : llvm::zip_equal(sums, pixels))
                             sum = fma(patches.load(pixel, input), weights, sum);
                           return sums;
                         });
    };
    Vals sums = blocks.loopNest(
        k, "tap", asIndices(shape.windowSizes()), blocks.termsOf(shape.inputChannels, 1),
        Vals(perRow, k.floating(0, VectorType::get(width, k.f32()))), addTap);
    // Through memory, so that the epilogue is emitted once.
    Pointer waiting = k.scratch("direct", k.f32(), perRow * width);
    for (int64_t column = 0; column < perRow; ++column)
      (waiting + column * width).storeVector(sums[column], Lanes::full(width));
    k.loop({"column", 0, perRow}, [&](const Index &column) {
      Indices at = patches.outputAt(corner, linesOf(column));
      k.when(patches.hasOutput(at), [&] {
        storeElements(k, op, joined(at, channel + lanes.index()),
                      (waiting + column * width).loadVector(Lanes::full(width)), lanes);
      });
    });
  });
}

} // namespace castnn::cpu
