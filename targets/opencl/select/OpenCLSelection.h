// Chooses each op's algorithm and schedule for a device profile, and says why the others lost.
#pragma once

#include "compiler/select/Selection.h"
#include "compiler/shapes/ConvRequest.h"
#include "targets/opencl/schedule/MmaSchedule.h"
#include "targets/opencl/schedule/Variants.h"
#include "targets/tuning/TuningRecord.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn::opencl {

/// Whether one of the GEMMs that `rankVariants` lists was selected for `op`.
bool isGemm(mlir::Operation *op);

/// Why the algorithm that `op` has cannot compute it on any device, or "".
llvm::StringRef obstacleToAlgorithm(mlir::Operation *op);

struct Selector {
  /// Rounds to 16 bits what `precision` allows, and records the algorithm of each heavy op.
  void select(mlir::func::FuncOp model, Precision precision) const;
  /// For the algorithm that `op` has, which applies to it. Null if that takes no schedule.
  mlir::Attribute scheduleFor(mlir::Operation *op) const;
  /// The variants that the options allow: the tuned one, if any, and then the fastest first.
  std::vector<Variant> variantsOf(const Layer &layer) const;

  /// The same for tensor cores. There may be none.
  std::vector<MmaSchedule> mmaSchedulesOf(graph::ProducerOp op) const;

  DeviceProfile profile;
  ConvRequest request;
  /// Rules out what makes the weights larger, unless it is requested.
  bool smallWeights = false;
  TuningRecord tuning;

private:
  void selectAlgorithm(mlir::Operation *op) const;
  void selectAttention(graph::AttentionOp op) const;
  /// For a convolution that the depthwise kernel applies to.
  bool prefersGemm(graph::ConvOp conv) const;
  void selectGemm(graph::ProducerOp op, std::vector<Rejection> rejected) const;
  mlir::Attribute gemmScheduleOf(graph::ProducerOp op, const Variant &variant) const;
  /// The name that the tuning record has for the layer, or null.
  const std::string *tunedVariantOf(const Layer &layer) const;
  /// Why one of `winogradTiles` should not be used, even if it is the fastest; or "".
  llvm::StringRef objectionTo(int64_t winogradTile, const Layer &layer) const;
};

} // namespace castnn::opencl
