// Compiles every variant of each layer into one plan, and has the device time them.
#include "compiler/import/onnx/Errors.h"
#include "targets/opencl/host/Devices.h"
#include "targets/opencl/tune/TrialTarget.h"
#include "tools/castnn/Terminal.h"
#include "tools/castnn/devices/Plans.h"
#include "tools/castnn/tune/Tuners.h"

namespace castnn::cli {

llvm::Expected<Tuning> tuneOpenCL(const CompileOptions &options, const TuneSettings &settings) {
  const opencl::DeviceInfo info = TRY(opencl::findDevice(settings.device));
  opencl::DeviceProfile profile = opencl::profileOf(info);
  if (!options.target.deviceProfile.empty())
    profile = TRY(opencl::loadProfile(options.target.deviceProfile));

  // OpenCL does not tell the size of the last cache, which grows with the device.
  const int64_t cacheBytes =
      info.computeUnits > 1 ? int64_t{std::min(info.computeUnits, 256U)} << 19 : 1024;
  std::vector<LayerTrials> layers;
  const opencl::TrialTarget target(options.target, profile, settings.variants, cacheBytes, layers);
  const Plans plans = TRY(compileToPlans(options, target));
  TRY(opencl::runTrials(plans.plans, plans.weights, settings.device, layers, [&](size_t layer) {
    showProgress(llvm::formatv("Timing layer {0} of {1}", layer + 1, layers.size()));
  }));
  return Tuning{"opencl", info.name, std::move(layers)};
}

} // namespace castnn::cli
