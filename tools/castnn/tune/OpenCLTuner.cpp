// Compiles every variant of each layer into one plan, and has the device time them.
#include "compiler/support/Errors.h"
#include "targets/opencl/host/Devices.h"
#include "targets/opencl/tune/TrialTarget.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/execute/Plans.h"
#include "tools/castnn/tune/Tuners.h"

namespace castnn::cli {

llvm::Expected<Tuning> tuneOpenCL(const CompileOptions &options, const TuneSettings &settings) {
  const opencl::DeviceInfo info = TRY(opencl::findDevice(settings.device));
  opencl::DeviceProfile profile = opencl::profileOf(info);
  if (!options.target.deviceProfile.empty())
    profile = TRY(opencl::loadProfile(options.target.deviceProfile));

  // OpenCL does not tell the size of the last cache, which grows with the device.
  constexpr int64_t cachePerUnit = 512 << 10, largestCache = 128 << 20, smallestCache = 1 << 10;
  const int64_t cacheBytes = info.computeUnits > 1
                                 ? std::min(info.computeUnits * cachePerUnit, largestCache)
                                 : smallestCache;
  std::vector<LayerTrials> layers;
  std::vector<opencl::TrialResult> results;
  const opencl::TrialTarget target(options.target, profile, settings.variants, cacheBytes, layers,
                                   results);
  const Plans plans = TRY(compileToPlans(options, target));
  TRY(opencl::runTrials(
      plans.plans, plans.weights, settings.device, layers, results, [&](size_t layer) {
        showProgress(llvm::formatv("Timing layer {0} of {1}", layer + 1, layers.size()));
      }));
  return Tuning{"opencl", info.name, std::move(layers)};
}

} // namespace castnn::cli
