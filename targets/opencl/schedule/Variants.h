// Lists and ranks the ways to run a convolution or a matrix product. Total, and free of MLIR.
#pragma once

#include "targets/opencl/schedule/ProductSchedule.h"

namespace castnn::opencl {

/// The algorithms, each as the side of Winograd's tiles of results, or zero for a direct product.
constexpr int64_t winogradTiles[] = {0, 2, 4};

/// As in the manifest and in `--conv-algorithm`.
std::string algorithmName(int64_t winogradTile);

struct Layer {
  /// The layer as a direct product. A convolution's rows are its positions, and its batch its
  /// groups.
  ProductShape product;
  /// The result's size, for a layer that Winograd's algorithm applies to; else all zero.
  int64_t images = 0, height = 0, width = 0;

  /// With weights too large for one buffer, the columns of each direct product; else zero.
  int64_t partColumns = 0;

  /// The weights are stored narrow, so Winograd's algorithm has to transform them in each run.
  bool hasNarrowFilter = false;

  /// A quantised layer whose depth counts words of four bytes.
  bool takesWords = false;

  /// Why Winograd's algorithm would not be accurate enough; else empty.
  llvm::StringRef obstacleToAccuracy;

  /// Whether Winograd's algorithm would save too little to be worth its rounding errors.
  bool isSmall() const;

  /// Names the layer in tuning records.
  std::string key() const;
};

struct Variant {
  /// One of `winogradTiles`.
  int64_t winogradTile = 0;
  ProductSchedule schedule;
  double microseconds = 0;

  /// For example "winograd-f4x3/64x64x16-8x8-s2-single-t".
  std::string name() const;
};

/// The products that Winograd's algorithm makes of the layer, which it must apply to.
ProductShape winogradProducts(const Layer &layer, int64_t tile);

/// Why Winograd's algorithm with this tile does not suit the layer and the device, or "".
llvm::StringRef obstacleToWinograd(const Layer &layer, int64_t tile, const DeviceProfile &profile);

/// Every variant that applies, the fastest first. There is always a direct one.
std::vector<Variant> rankVariants(const Layer &layer, const DeviceProfile &profile);

} // namespace castnn::opencl
