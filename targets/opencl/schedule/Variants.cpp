// Crosses the algorithms with the menu of tiles, and adds up the cost of each one's kernels.
#include "targets/opencl/schedule/Variants.h"

#include "compiler/shapes/WinogradMatrices.h"
#include "compiler/support/Arithmetic.h"
#include "targets/opencl/schedule/CostModel.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>
#include <tuple>
#include <utility>

namespace castnn::opencl {

constexpr int64_t winogradTaps = 9;

Algorithm algorithmWith(int64_t winogradTile) {
  if (winogradTile == 0)
    return Algorithm::Direct;
  return winogradTile == 2 ? Algorithm::WinogradF2x3 : Algorithm::WinogradF4x3;
}

int64_t winogradTileOf(Algorithm algorithm) {
  return isWinograd(algorithm) ? winogradVariantOf(algorithm).tile : 0;
}

Layer Layer::typical() const {
  Layer layer = *this;
  if (const std::optional<Sizes> sizes = std::exchange(layer.typicalSizes, std::nullopt))
    std::tie(layer.gemm, layer.images, layer.height, layer.width) =
        std::tie(sizes->gemm, sizes->images, sizes->height, sizes->width);
  return layer;
}

bool Layer::isSmall() const {
  if (typicalSizes)
    return typical().isSmall();
  constexpr double leastMultiplications = 500'000;
  return double(gemm.batch) * double(gemm.rows) * double(gemm.columns) * double(gemm.depth) <
         leastMultiplications;
}

std::string Layer::key() const {
  if (typicalSizes)
    return typical().key();
  std::string key =
      llvm::formatv("{0}x{1}x{2}x{3}{4}{5}", gemm.batch, gemm.rows, gemm.columns, gemm.depth,
                    gemm.gathers ? " windows" : "", gemm.loadsVectors ? "" : " scalar");
  return images ? llvm::formatv("{0} {1}x{2}x{3}", key, images, height, width).str() : key;
}

std::string Variant::name() const {
  return (winogradTile ? nameOf(algorithmWith(winogradTile)).str() + "/" : "") + schedule.name();
}

GemmShape winogradGemms(const Layer &layer, int64_t tile) {
  return {.batch = (tile + 2) * (tile + 2),
          .rows = layer.images * ceilDiv(layer.height, tile) * ceilDiv(layer.width, tile),
          .columns = layer.gemm.columns,
          .depth = layer.gemm.depth / winogradTaps,
          .loadsVectors = layer.gemm.loadsVectors};
}

GemmShape gemmShapeOf(const Layer &layer, int64_t winogradTile) {
  if (winogradTile)
    return winogradGemms(layer, winogradTile);
  GemmShape shape = layer.gemm;
  shape.columns = layer.partColumns > 0 ? layer.partColumns : shape.columns;
  return shape;
}

llvm::StringRef obstacleToWinograd(const Layer &layer, int64_t tile, const DeviceProfile &profile) {
  if (layer.images <= 0 || layer.height <= 0 || layer.width <= 0 || layer.gemm.columns <= 0 ||
      layer.gemm.depth < winogradTaps)
    return "it is not a dense 3x3 convolution with constant float weights and unit steps";
  if (!layer.obstacleToAccuracy.empty())
    return layer.obstacleToAccuracy;
  if (double(layer.images) * double(layer.height) * double(layer.width) > double(INT32_MAX))
    return "the result is too large";
  const GemmShape shape = winogradGemms(layer, tile);
  const double rows = double(shape.rows), depth = double(shape.depth) + vectorLanes,
               columns = double(shape.columns) + vectorLanes;
  const double largest = std::max({rows * depth, rows * columns, depth * columns});
  if (accumulatorBytes * double(shape.batch) * largest >
      double(std::min<int64_t>(profile.maxBufferBytes, INT32_MAX)))
    return "its transformed tensors would not fit the device's largest buffer";
  return "";
}

static double layerMicroseconds(const Layer &layer, const Variant &variant, const GemmShape &shape,
                                const DeviceProfile &profile) {
  const double rows = double(shape.batch) * double(shape.rows), depth = double(shape.depth),
               columns = double(shape.columns);
  const double positions = double(layer.gemm.batch) * double(layer.gemm.rows);
  double time = gemmMicroseconds(variant.schedule, shape, profile);
  auto addKernelThatMoves = [&](double elements) {
    time += streamingMicroseconds(accumulatorBytes * elements, profile);
  };
  if (variant.winogradTile)
    addKernelThatMoves((positions + rows) * depth);
  if (variant.winogradTile && layer.hasCompressedFilter)
    addKernelThatMoves(double(shape.batch) * depth * columns);
  // Winograd's output transform adds up the partial sums of split-K as it reads them.
  if (variant.winogradTile || variant.schedule.splits > 1)
    addKernelThatMoves((rows * double(variant.schedule.splits) + positions) * columns);
  return time;
}

std::vector<Variant> rankVariants(const Layer &layer, const DeviceProfile &profile) {
  constexpr int64_t mostWinogradSplits = 4;
  // Equal times keep their order, so that a model always compiles to the same kernels.
  std::multimap<double, Variant> byTime;
  const Layer typical = layer.typical();
  for (const int64_t winogradTile : winogradTiles) {
    if (winogradTile && !obstacleToWinograd(layer, winogradTile, profile).empty())
      continue;
    const GemmShape shape = gemmShapeOf(layer, winogradTile);
    const bool hasParts = !winogradTile && layer.partColumns > 0;
    const double parts = hasParts ? double(typical.gemm.columns) / double(layer.partColumns) : 1;
    for (const Tile &tile : tileMenu()) {
      for (const int64_t splits : {1, 2, 3, 4, 6, 8, 12, 16, 32}) {
        Variant variant{winogradTile, {tile, splits}};
        if ((winogradTile && splits > mostWinogradSplits) ||
            !obstacleTo(variant.schedule, shape, profile).empty())
          continue;
        variant.microseconds =
            parts *
            layerMicroseconds(typical, variant, gemmShapeOf(typical, winogradTile), profile);
        byTime.emplace(variant.microseconds, variant);
      }
    }
  }
  const auto variants = llvm::make_second_range(byTime);
  return {variants.begin(), variants.end()};
}

} // namespace castnn::opencl
