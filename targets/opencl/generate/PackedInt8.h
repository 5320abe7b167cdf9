// Quantised GEMMs four terms at a time, as `dp4a` takes them. A *pack* is an int32 that holds the
// int8 of four neighbouring terms, and to the tile kernel it is one term.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::opencl {

constexpr int64_t int8PerPack = 4;

/// The pack of a quantised op's input that holds `elementAt(0)` to `elementAt(3)`; with `lanes`, a
/// vector of that pack and the next ones.
Val loadInt8Packs(mlir::IntegerAttr zeroPoint, llvm::function_ref<Pointer(const Index &)> elementAt,
                  Lanes lanes);

/// Moves packs of uint8 down by half their range.
Val signedPacks(Val packs);

/// The pack that stands for padding.
Val paddingPack(Builder &b, mlir::IntegerAttr zeroPoint);

/// Adds the dot product of the pack `left` and each pack of `right` to that lane's accumulator.
Val addPackDotProducts(Val left, Val right, Val accumulators);

struct PackedInt8Weights {
  /// From batch x depth x columns of int8.
  PackedInt8Weights(const HostTensor &weights, mlir::IntegerAttr zeroPoint);

  /// batch x depth / 4 x columns
  HostTensor packs;
  /// batch x columns: what takes the input's zero point out of the accumulators.
  HostTensor corrections;
};

} // namespace castnn::opencl
