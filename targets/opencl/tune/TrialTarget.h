// A target that, in place of a model, generates the variants of its layers for `castnn tune`.
#pragma once

#include "targets/opencl/OpenCLTarget.h"
#include "targets/opencl/tune/Trials.h"

namespace castnn::opencl {

/// The plan gets one choice for each entry of `layers`, whose alternatives are its trials.
class TrialTarget : public OpenCLTarget {
public:
  /// Tries the `count` variants of each layer that the cost model likes best. Each trial first
  /// reads `evictedBytes`, to empty the caches.
  TrialTarget(const TargetOptions &options, const DeviceProfile &profile, size_t count,
              int64_t evictedBytes, std::vector<LayerTrials> &layers,
              std::vector<TrialResult> &results);

  mlir::LogicalResult generate(mlir::Operation *op, PlanBuilder &plan) const override;

private:
  size_t count;
  int64_t evictedBytes;
  std::vector<LayerTrials> &layers;
  /// One for each of those.
  std::vector<TrialResult> &results;
};

} // namespace castnn::opencl
