// Crosses the algorithms with the menu of tiles, and adds up the cost of each one's kernels.
#include "targets/opencl/schedule/Variants.h"

#include "compiler/support/Arithmetic.h"
#include "targets/opencl/schedule/CostModel.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

namespace castnn::opencl {

constexpr int64_t winogradTaps = 9;

std::string algorithmName(int64_t winogradTile) {
  return winogradTile ? llvm::formatv("winograd-f{0}x3", winogradTile).str() : "direct";
}

bool Layer::isSmall() const {
  constexpr double leastMultiplications = 500'000;
  return double(product.batch) * double(product.rows) * double(product.columns) *
             double(product.depth) <
         leastMultiplications;
}

std::string Layer::key() const {
  std::string key = llvm::formatv("{0}x{1}x{2}x{3}{4}{5}", product.batch, product.rows,
                                  product.columns, product.depth, product.gathers ? " windows" : "",
                                  product.loadsVectors ? "" : " scalar");
  return images ? llvm::formatv("{0} {1}x{2}x{3}", key, images, height, width).str() : key;
}

std::string Variant::name() const {
  return (winogradTile ? algorithmName(winogradTile) + "/" : "") + schedule.name();
}

ProductShape winogradProducts(const Layer &layer, int64_t tile) {
  return {.batch = (tile + 2) * (tile + 2),
          .rows = layer.images * ceilDiv(layer.height, tile) * ceilDiv(layer.width, tile),
          .columns = layer.product.columns,
          .depth = layer.product.depth / winogradTaps,
          .loadsVectors = layer.product.loadsVectors};
}

llvm::StringRef obstacleToWinograd(const Layer &layer, int64_t tile, const DeviceProfile &profile) {
  if (layer.images <= 0 || layer.height <= 0 || layer.width <= 0 || layer.product.columns <= 0 ||
      layer.product.depth < winogradTaps)
    return "it is not a dense 3x3 convolution with constant float weights and unit steps";
  if (!layer.obstacleToAccuracy.empty())
    return layer.obstacleToAccuracy;
  if (double(layer.images) * double(layer.height) * double(layer.width) > double(INT32_MAX))
    return "the result is too large";
  const ProductShape shape = winogradProducts(layer, tile);
  const double rows = double(shape.rows), depth = double(shape.depth) + vectorLanes,
               columns = double(shape.columns) + vectorLanes;
  const double largest = std::max({rows * depth, rows * columns, depth * columns});
  if (sumBytes * double(shape.batch) * largest >
      double(std::min<int64_t>(profile.maxBufferBytes, INT32_MAX)))
    return "its transformed tensors would not fit the device's largest buffer";
  return "";
}

static double layerMicroseconds(const Layer &layer, const Variant &variant,
                                const ProductShape &shape, const DeviceProfile &profile) {
  const double rows = double(shape.batch) * double(shape.rows), depth = double(shape.depth),
               columns = double(shape.columns);
  const double positions = double(layer.product.batch) * double(layer.product.rows);
  double time = productMicroseconds(variant.schedule, shape, profile);
  auto addKernelThatMoves = [&](double elements) {
    time += streamingMicroseconds(sumBytes * elements, profile);
  };
  if (variant.winogradTile)
    addKernelThatMoves((positions + rows) * depth);
  if (variant.winogradTile && layer.hasNarrowFilter)
    addKernelThatMoves(double(shape.batch) * depth * columns);
  // Winograd's output transform adds up split sums as it reads them.
  if (variant.winogradTile || variant.schedule.splits > 1)
    addKernelThatMoves((rows * double(variant.schedule.splits) + positions) * columns);
  return time;
}

std::vector<Variant> rankVariants(const Layer &layer, const DeviceProfile &profile) {
  constexpr int64_t mostWinogradSplits = 4;
  // Equal times keep their order, so that a model always compiles to the same kernels.
  std::multimap<double, Variant> byTime;
  for (const int64_t winogradTile : winogradTiles) {
    if (winogradTile && !obstacleToWinograd(layer, winogradTile, profile).empty())
      continue;
    ProductShape shape = winogradTile ? winogradProducts(layer, winogradTile) : layer.product;
    double parts = 1;
    if (!winogradTile && layer.partColumns > 0)
      parts = double(std::exchange(shape.columns, layer.partColumns)) / double(layer.partColumns);
    for (const Tile &tile : tileMenu()) {
      for (const int64_t splits : {1, 2, 3, 4, 6, 8, 12, 16, 32}) {
        Variant variant{winogradTile, {tile, splits}};
        if ((winogradTile && splits > mostWinogradSplits) ||
            !obstacleTo(variant.schedule, shape, profile).empty())
          continue;
        variant.microseconds = parts * layerMicroseconds(layer, variant, shape, profile);
        byTime.emplace(variant.microseconds, variant);
      }
    }
  }
  const auto variants = llvm::make_second_range(byTime);
  return {variants.begin(), variants.end()};
}

} // namespace castnn::opencl
