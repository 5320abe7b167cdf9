// Winograd's 3x3 convolution in three launches: transform the input, multiply at each point, and
// transform the sums back. In the transforms a work-item takes one channel of one patch.
#include "targets/opencl/generate/Winograd.h"

#include "compiler/generate/NarrowMatrices.h"
#include "compiler/generate/WinogradTransforms.h"
#include "targets/opencl/generate/Layers.h"
#include "targets/opencl/generate/Product.h"

using namespace mlir;

namespace castnn::opencl {
namespace {

constexpr int64_t window = 3;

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
  WinogradKernels(PlanBuilder &plan, graph::ConvOp conv, const Variant &variant)
      : plan(plan), conv(conv), tile(variant.winogradTile), side(tile + window - 1),
        matrices(winogradMatrices({tile, window})), result(conv.getType().getShape()),
        patches{result[0], ceilDiv(result[1], tile), ceilDiv(result[2], tile)},
        shape(winogradProducts(layerOf(conv), tile)), f32(plan.steps().getF32Type()),
        inputLayout{shape.batch, shape.rows, shape.depth},
        transformedInput(plan.exchange().reserve("patches", f32, product(inputLayout))),
        sums(plan, shape, f32, variant.schedule.splits),
        transformedFilter(plan.exchange().reserve("filter", f32, product(filterLayout()))) {}

  void transformInput() {
    const ArrayRef<int64_t> input = graph::shapeOf(conv.getInput());
    KernelBuilder k(plan, conv, "winograd_input");
    forEachPatch(k, shape.depth, [&](const Index &patch, const Indices &corner) {
      Vals values;
      for (int64_t point = 0; point < shape.batch; ++point) {
        const Index y = corner[1] + (point / side - conv.getPads()[0]);
        const Index x = corner[2] + (point % side - conv.getPads()[1]);
        values.push_back(loadIf(
            k.inRange(y, input[1]) & k.inRange(x, input[2]),
            [&] { return loadAs(k.at(conv.getInput(), {corner[0], y, x, corner[3]}), f32); },
            k.floating(0, f32)));
      }
      const Pointer first =
          k.exchange(transformedInput) + linearize({0, patch, corner[3]}, inputLayout);
      for (const auto &[point, value] : llvm::enumerate(transform(matrices.input, values)))
        (first + static_cast<int64_t>(point) * shape.rows * shape.depth).store(value);
    });
  }

  /// For a narrow filter. A work-item takes four outputs of one channel.
  void transformTaps() {
    const Lanes lanes = wholeVector;
    const Shape layout = filterLayout();
    const NarrowMatrices filter(conv.getFilter(),
                                {window * window, shape.depth, shape.columns, layout[2]},
                                filterIndices, lanes);
    KernelBuilder k(plan, conv, "winograd_filter");
    const Shape items = {shape.depth, layout[2] / lanes.width};
    launchItems(k, product(items), [&](const Index &item) {
      const Indices at = delinearize(item, items);
      const NarrowMatrices::Bound taps = filter.in(k);
      const Pointer points = k.exchange(transformedFilter);
      castnn::transformTaps(
          matrices,
          [&](int64_t y, int64_t x) {
            return taps.load(y * window + x, at[0], at[1] * lanes.width);
          },
          [&](int64_t y, const Vals &values) {
            for (int64_t x = 0; x < side; ++x)
              (points + linearize({y * side + x, at[0], at[1] * lanes.width}, layout))
                  .storeVector(values[x], lanes);
          });
    });
  }

  void multiply(const Weights &weights, ArrayRef<Tile> tiles) {
    Product product{"winograd_product", shape, f32};
    product.left = [&](KernelBuilder &k) {
      return [&, first = k.exchange(transformedInput)](const Index &point, const Index &patch,
                                                       const Index &channel, Lanes lanes) {
        return (first + linearize({point, patch, channel + lanes.index()}, inputLayout))
            .load(lanes);
      };
    };
    product.right = [&](KernelBuilder &k) {
      return [&, first = weights ? weights.bind(k)({0, 0, 0}) : k.exchange(transformedFilter)](
                 const Index &point, const Index &channel, const Index &column) {
        return (first + linearize({point, channel, column}, filterLayout()))
            .loadVector(wholeVector);
      };
    };
    addPartialProduct(plan, conv, product, tiles, sums);
  }

  void transformOutput() {
    KernelBuilder k(plan, conv, "winograd_output");
    forEachPatch(k, shape.columns, [&](const Index &patch, const Indices &corner) {
      const Pointer bound = sums.bind(k);
      Vals values;
      for (int64_t point = 0; point < shape.batch; ++point)
        values.push_back(sums.load(bound, point, patch, corner[3]));
      const Vals results = transform(matrices.output, values);
      for (int64_t i = 0; i < tile * tile; ++i) {
        const Index y = corner[1] + i / tile, x = corner[2] + i % tile;
        k.when(k.less(y, result[1]) & k.less(x, result[2]),
               [&] { storeSums(k, conv, {corner[0], y, x, corner[3]}, results[i]); });
      }
    });
  }

private:
  Shape filterLayout() const {
    return {shape.batch, shape.depth, roundUp(shape.columns, vectorLanes)};
  }

  /// `body` gets the patch's number, and the indices of its first result.
  void forEachPatch(KernelBuilder &k, int64_t channels,
                    function_ref<void(const Index &, const Indices &)> body) const {
    launchItems(k, shape.rows * channels, [&](const Index &item) {
      const Index patch = named(k, item / channels, "patch");
      const Indices at = delinearize(patch, patches);
      body(patch, {named(k, at[0], "image"), named(k, at[1], "patch_y") * tile,
                   named(k, at[2], "patch_x") * tile, named(k, item % channels, "channel")});
    });
  }

  PlanBuilder &plan;
  graph::ConvOp conv;
  const int64_t tile, side;
  const WinogradMatrices matrices;
  const ArrayRef<int64_t> result;
  const Shape patches;
  const ProductShape shape;
  const Type f32;
  const Shape inputLayout;
  const ExchangeBuffer transformedInput;
  const PartialSums sums;
  /// Takes memory only if a kernel uses it.
  const ExchangeBuffer transformedFilter;
};

} // namespace

HostTensor transformFilter(graph::ConvOp conv, int64_t tile) {
  const ArrayRef<int64_t> filter = graph::shapeOf(conv.getFilter());
  const HostTensor taps =
      pack({conv.getFilter(), window * window, filter[3], filter[0], filterIndices});

  const Matrix matrix = winogradMatrices({tile, window}).filter;
  const size_t side = matrix.size(), size = taps.size() / (window * window);
  Shape shape(taps.shape());
  shape[0] = static_cast<int64_t>(side * side);
  HostTensor points = HostTensor::zeros(taps.type().clone(shape));
  const float *from = taps.values<float>().data();
  for (size_t point = 0; point < side * side; ++point) {
    std::array<double, window * window> factors{};
    for (size_t tap = 0; tap < factors.size(); ++tap)
      factors[tap] = matrix[point / side][tap / window] * matrix[point % side][tap % window];
    float *to = points.mutableValues<float>().data() + point * size;
    for (size_t i = 0; i < size; ++i) {
      double sum = 0;
      for (size_t tap = 0; tap < factors.size(); ++tap)
        sum += factors[tap] * from[tap * size + i];
      to[i] = static_cast<float>(sum);
    }
  }
  return points;
}

void addWinograd(PlanBuilder &plan, graph::ConvOp conv, const Weights &transformed,
                 const Variant &variant, ArrayRef<Tile> tiles) {
  const ExchangeArea::Scope scope = plan.exchange().scope();
  WinogradKernels kernels(plan, conv, variant);
  if (!transformed)
    kernels.transformTaps();
  kernels.transformInput();
  kernels.multiply(transformed, tiles);
  kernels.transformOutput();
}

} // namespace castnn::opencl
