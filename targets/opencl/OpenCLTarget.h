// The `opencl` target: picks each operation's kernels for a device profile, and prints them.
#pragma once

#include "dialects/graph/GraphOps.h"
#include "targets/Target.h"
#include "targets/opencl/schedule/Variants.h"
#include "targets/tuning/TuningRecord.h"

namespace castnn::opencl {

class OpenCLTarget : public Target {
public:
  OpenCLTarget(TargetOptions options, DeviceProfile profile, TuningRecord tuning)
      : options(std::move(options)), profile(std::move(profile)), tuning(std::move(tuning)) {}

  llvm::StringRef name() const override { return "opencl"; }
  void lowerPrecision(mlir::Operation *model) const override;
  void select(mlir::Operation *op) const override;
  mlir::LogicalResult generate(mlir::Operation *op, PlanBuilder &plan) const override;
  mlir::LogicalResult print(mlir::ModuleOp module, llvm::StringRef prefix,
                            Plan &plan) const override;

protected:
  /// Whether `select` made a tiled product of the op.
  static bool isProduct(mlir::Operation *op);
  /// The variants that the options allow: the tuned one, if any, and then the fastest first.
  std::vector<Variant> variantsOf(const Layer &layer) const;

private:
  void selectKernel(mlir::Operation *op) const;
  /// For a convolution that the depthwise kernel applies to.
  bool prefersProduct(graph::ConvOp conv) const;
  void selectProduct(graph::ProducerOp op, std::vector<Rejection> rejected) const;
  /// The name that the tuning record has for the layer, or null.
  const std::string *tunedVariantOf(const Layer &layer) const;
  /// Why one of `winogradTiles` should not be used, even if it is the fastest; or "".
  llvm::StringRef objectionTo(int64_t winogradTile, const Layer &layer) const;

  TargetOptions options;
  DeviceProfile profile;
  TuningRecord tuning;
};

/// Fails if the device profile or the tuning record that `options` name cannot be read.
llvm::Expected<std::unique_ptr<Target>> createOpenCLTarget(const TargetOptions &options);

} // namespace castnn::opencl
