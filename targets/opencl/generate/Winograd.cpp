// Lavin and Gray's Winograd F(m x m, 3x3) in three launches: the input transform, a GEMM at each
// point, and the output transform. In the transforms a work-item takes one channel of one patch.
// Further work-items of the first launch measure the pixels' energies, by which those of the last
// know an uneven patch; see `WinogradGuard`.
#include "targets/opencl/generate/Winograd.h"

#include "compiler/generate/CompressedMatrices.h"
#include "compiler/generate/WinogradGuard.h"
#include "compiler/generate/WinogradTransforms.h"
#include "compiler/select/Shapes.h"
#include "targets/opencl/generate/Gemm.h"
#include "targets/opencl/generate/Layers.h"

using namespace mlir;

namespace castnn::opencl {
namespace {

constexpr int64_t window = 3;
/// More would keep the launch waiting for a few work-items.
constexpr int64_t channelsPerEnergy = 128;

Indices filterIndices(const Index &tap, const Index &channel, const Index &output) {
  return {output, tap / window, tap % window, channel};
}

/// `matrix * square * transpose(matrix)`. Squares are row-major.
Vals transform(const Matrix &matrix, const Vals &square) {
  const size_t side = matrix.front().size();
  // Multiplies from the left and transposes, so that doing it twice gives the result.
  auto pass = [&](const Vals &values) {
    const size_t width = values.size() / side;
    Vals result;
    for (size_t column = 0; column < width; ++column) {
      for (const std::vector<double> &row : matrix) {
        Val sum;
        for (size_t i = 0; i < side; ++i) {
          const Val value = values[i * width + column];
          if (row[i] != 0)
            sum = sum ? fma(value, value.like(row[i]), sum) : value * row[i];
        }
        result.push_back(sum);
      }
    }
    return result;
  };
  return pass(pass(square));
}

class WinogradKernels {
public:
  WinogradKernels(PlanBuilder &plan, graph::ConvOp conv, const Weights &taps,
                  const Variant &variant)
      : plan(plan), conv(conv), taps(taps), tile(variant.winogradTile), side(tile + window - 1),
        matrices(winogradMatrices({tile, window})), result(graph::boxOf(conv).dropBack(1)),
        input(graph::windowInputOf(conv)), patches(tiled(tiled(result, 1, tile), 2, tile)),
        shape(winogradGemms(layerOf(conv), tile)), f32(plan.steps().getF32Type()),
        inputLayout{shape.batch, shape.rows, shape.depth},
        transformedInput(plan.opWorkspace().reserve("patches", f32, product(inputLayout))),
        partialSums(plan, shape, f32, variant.schedule.splits),
        transformedFilter(plan.opWorkspace().reserve("filter", f32, product(filterLayout()))),
        guard(convShapeOf(conv), {tile, window}), energyLayout(graph::shapeOf(conv.getInput())) {
    energyLayout.back() = ceilDiv(shape.depth, channelsPerEnergy);
    energies = plan.opWorkspace().reserve("energies", f32, product(energyLayout));
    if (taps)
      keptFilter = taps.derived(filterLayout());
  }

  void transformInput() {
    KernelBuilder k(plan, conv, "winograd_input");
    // The longer work-items start first.
    const Box measured = result.slice(0, 1) + input + Box(energyLayout.back());
    const SizeExpr measurers = ceilDiv(countOf(measured), channelsPerEnergy) * channelsPerEnergy;
    launchItems(k, measurers + countOf(patches) * shape.depth, [&](const Index &item) {
      k.when(k.less(item, k.size(countOf(measured))), [&] {
        const Index own = k.bind(k.value(item), 0, product(energyLayout) - 1);
        measureEnergy(k, positionIn(k, measured, own));
      });
      k.when(k.less(k.size(measurers) - 1, item), [&] {
        const Index own =
            k.bind(k.value(item - k.size(measurers)), 0, shape.rows * shape.depth - 1);
        transformPatch(k, patchOf(k, own, shape.depth));
      });
    });
  }

  /// A work-item takes four outputs of one channel.
  void transformTaps() {
    const Lanes lanes = wholeVector;
    const Shape layout = filterLayout();
    std::optional<CompressedMatrices> compressed;
    if (!taps)
      compressed.emplace(conv.getFilter(),
                         PanelLayout{window * window, shape.depth, shape.columns, layout[2]},
                         filterIndices, lanes);
    KernelBuilder k(plan, conv, "winograd_filter");
    const Shape items = {shape.depth, layout[2] / lanes.width};
    launchItems(k, product(items), [&](const Index &item) {
      const Indices at = delinearize(item, items);
      const CompressedMatrices::Bound codes =
          compressed ? compressed->in(k) : CompressedMatrices::Bound();
      const Pointer floats = compressed ? Pointer() : taps.bind(k)({0, at[0], at[1] * lanes.width});
      const Pointer points = transformedWeights(k, /*readOnly=*/false);
      castnn::transformTaps(
          {matrices, matrices},
          [&](int64_t y, int64_t x) {
            const int64_t tap = y * window + x;
            return compressed ? codes.load(tap, at[0], at[1] * lanes.width)
                              : (floats + tap * layout[1] * layout[2]).loadVector(lanes);
          },
          [&](int64_t y, const Vals &values) {
            for (int64_t x = 0; x < side; ++x)
              (points + linearize({y * side + x, at[0], at[1] * lanes.width}, layout))
                  .storeVector(values[x], lanes);
          });
    });
  }

  void multiply(ArrayRef<Tile> tiles) {
    const LiveGemm live = {Box(shape.batch), flattened(patches), shape.columns, shape.depth};
    Gemm gemm{"winograd_gemm", shape, live, f32};
    gemm.left = [&](KernelBuilder &k) {
      return [&, first = k.opBuffer(transformedInput)](const Index &point, const Index &patch,
                                                       const Index &channel, Lanes lanes) {
        return (first + linearize({point, patch, channel + lanes.index()}, inputLayout))
            .load(lanes);
      };
    };
    gemm.right = [&](KernelBuilder &k) {
      return [&, first = transformedWeights(k)](const Index &point, const Index &channel,
                                                const Index &column) {
        return (first + linearize({point, channel, column}, filterLayout()))
            .loadVector(wholeVector);
      };
    };
    addSplitKGemm(plan, conv, gemm, tiles, partialSums);
  }

  void transformOutput() {
    KernelBuilder k(plan, conv, "winograd_output");
    launchItems(k, countOf(patches) * shape.columns, [&](const Index &item) {
      const Patch patch = patchOf(k, item, shape.columns);
      const Pointer bound = partialSums.bind(k);
      Vals values;
      for (int64_t point = 0; point < shape.batch; ++point)
        values.push_back(partialSums.load(bound, point, patch.number, patch.channel));
      const Vals transformed = transform(matrices.output, values);
      const Vals results = k.branch(
          isUneven(k, patch), [&] { return convolveDirectly(k, patch); },
          [&] { return transformed; });
      const Indices sizes = k.sizesOf(result);
      for (int64_t i = 0; i < tile * tile; ++i) {
        const Index y = patch.row + i / tile, x = patch.column + i % tile;
        k.when(k.less(y, sizes[1]) & k.less(x, sizes[2]),
               [&] { storeAccumulators(k, conv, {patch.image, y, x, patch.channel}, results[i]); });
      }
    });
  }

private:
  /// One channel of a patch, with the place of its first result.
  struct Patch {
    Index number, image, row, column, channel;
  };

  Patch patchOf(KernelBuilder &k, const Index &item, int64_t channels) const {
    const Index number = named(k, item / channels, "patch");
    const Indices at = coordinatesIn(k, patches, number);
    return {number, named(k, at[0], "image"), named(k, at[1], "patch_y") * tile,
            named(k, at[2], "patch_x") * tile, named(k, item % channels, "channel")};
  }

  Shape filterLayout() const {
    return {shape.batch, shape.depth, roundUp(shape.columns, vectorLanes)};
  }

  Pointer transformedWeights(KernelBuilder &k, bool readOnly = true) const {
    return keptFilter ? keptFilter.bind(k, readOnly)({0, 0, 0}) : k.opBuffer(transformedFilter);
  }

  Val pixelAt(KernelBuilder &k, const Patch &patch, int64_t point, const Index &channel) {
    const Indices sizes = k.sizesOf(input);
    const Index y = patch.row + (point / side - conv.getPads()[0]);
    const Index x = patch.column + (point % side - conv.getPads()[1]);
    return loadIf(
        k.inRange(y, sizes[0]) & k.inRange(x, sizes[1]),
        [&] { return loadAs(k.at(conv.getInput(), {patch.image, y, x, channel}), f32); },
        k.floating(0, f32));
  }

  void transformPatch(KernelBuilder &k, const Patch &patch) {
    Vals values;
    for (int64_t point = 0; point < shape.batch; ++point)
      values.push_back(pixelAt(k, patch, point, patch.channel));
    const Pointer first =
        k.opBuffer(transformedInput) + linearize({0, patch.number, patch.channel}, inputLayout);
    for (const auto &[point, value] : llvm::enumerate(transform(matrices.input, values)))
      (first + static_cast<int64_t>(point) * shape.rows * shape.depth).store(value);
  }

  /// Of one run of one pixel's channels.
  void measureEnergy(KernelBuilder &k, const Index &item) {
    const Lanes lanes = shape.depth % vectorLanes == 0 ? wholeVector : Lanes();
    const Pointer weights =
        k.weights(WinogradGuard::channelWeights(conv, vectorLanes), "energy_weights");
    Indices at = delinearize(item, energyLayout);
    const Index first = at.back() * (channelsPerEnergy / lanes.count);
    const Index end = k.min(first + channelsPerEnergy / lanes.count, shape.depth / lanes.count);
    auto add = [&](const Index &step, const Vals &sum) {
      at.back() = step * lanes.count + lanes.index();
      const Val values = loadAs(k.at(conv.getInput(), at), f32, lanes);
      return Vals{fma(values * values, (weights + at.back()).load(lanes), sum[0])};
    };
    const Val sum = k.loop({"i", first, end}, {broadcast(k.floating(0, f32), lanes.width)}, add)[0];
    Val energy = extractLane(sum, 0);
    for (int64_t lane = 1; lane < lanes.count; ++lane)
      energy = energy + extractLane(sum, lane);
    (k.opBuffer(energies) + item).store(energy);
  }

  Val isUneven(KernelBuilder &k, const Patch &patch) {
    const Pointer all = k.opBuffer(energies);
    return guard.isUneven(k, patch.row, patch.column, [&](const Index &y, const Index &x) {
      const Pointer runs = all + linearize({patch.image, y, x, 0}, energyLayout);
      Val energy = runs.load();
      for (int64_t run = 1; run < energyLayout.back(); ++run)
        energy = energy + (runs + run).load();
      return energy;
    });
  }

  Vals convolveDirectly(KernelBuilder &k, const Patch &patch) {
    const Pointer filter = taps ? taps.bind(k)({0, 0, 0}) : transformedWeights(k);
    auto addChannel = [&](const Index &channel, Vals totals) {
      auto load = [&](int64_t matrix) {
        return (filter + linearize({matrix, channel, patch.channel}, filterLayout())).load();
      };
      const Vals weights =
          taps ? llvm::map_to_vector<4>(llvm::seq(window * window), load) : guard.recoverTaps(load);
      for (int64_t point = 0; point < shape.batch; ++point) {
        const Val pixel = pixelAt(k, patch, point, channel);
        for (int64_t tap = 0; tap < window * window; ++tap) {
          const int64_t y = point / side - tap / window, x = point % side - tap % window;
          if (y >= 0 && y < tile && x >= 0 && x < tile)
            totals[y * tile + x] = fma(pixel, weights[tap], totals[y * tile + x]);
        }
      }
      return totals;
    };
    return k.loop({"input", 0, shape.depth}, Vals(tile * tile, k.floating(0, f32)), addChannel);
  }

  PlanBuilder &plan;
  graph::ConvOp conv;
  /// Neither is set for a compressed filter.
  const Weights taps;
  Weights keptFilter;
  const int64_t tile, side;
  const WinogradMatrices matrices;
  /// The positions that a run computes, and the pixels that it may read. The rest count as padding,
  /// since the transforms would spread their junk over a patch.
  const Box result, input;
  const Box patches;
  const GemmShape shape;
  const Type f32;
  const Shape inputLayout;
  const OpBuffer transformedInput;
  const PartialSums partialSums;
  /// Takes memory only if a kernel uses it.
  const OpBuffer transformedFilter;
  const WinogradGuard guard;
  /// The input's shape, with runs of channels in the place of channels.
  Shape energyLayout;
  OpBuffer energies;
};

} // namespace

HostTensor packTaps(graph::ConvOp conv) {
  const ArrayRef<int64_t> filter = graph::shapeOf(conv.getFilter());
  return pack({conv.getFilter(), window * window, filter[3], filter[0], filterIndices});
}

void addWinograd(PlanBuilder &plan, graph::ConvOp conv, const Weights &taps, const Variant &variant,
                 ArrayRef<Tile> tiles) {
  const OpWorkspace::Scope scope = plan.opWorkspace().scope();
  WinogradKernels kernels(plan, conv, taps, variant);
  kernels.transformTaps();
  kernels.transformInput();
  kernels.multiply(tiles);
  kernels.transformOutput();
}

} // namespace castnn::opencl
