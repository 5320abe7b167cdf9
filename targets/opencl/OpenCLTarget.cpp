#include "targets/opencl/OpenCLTarget.h"

#include "dialects/opencl/OpenCLAttributes.h"
#include "targets/opencl/GenerateOp.h"
#include "targets/opencl/host/HostCodeWriter.h"
#include "targets/opencl/print/OpenCLPrinter.h"

using namespace mlir;

namespace castnn::opencl {

graph::TargetAttr OpenCLTarget::describe(MLIRContext *context) const {
  const DeviceProfile &profile = selector.profile;
  return graph::TargetAttr::get(
      context, name(), precision,
      DeviceAttr::get(context, profile.maxGroupSize, profile.localBytes, profile.busyItems()));
}

Attribute OpenCLTarget::defaultSchedule(Operation *op) const {
  return obstacleToAlgorithm(op).empty() ? selector.scheduleFor(op) : nullptr;
}

LogicalResult OpenCLTarget::generate(Operation *op, PlanBuilder &plan) const {
  return generateOp(op, plan);
}

LogicalResult OpenCLTarget::print(ModuleOp module, StringRef prefix, Plan &plan) const {
  plan.backend = &hostCodeWriter();
  return printKernels(module, prefix, plan);
}

llvm::Expected<std::unique_ptr<Target>> createOpenCLTarget(const TargetOptions &options) {
  llvm::Expected<DeviceProfile> profile =
      options.deviceProfile.empty() ? DeviceProfile() : loadProfile(options.deviceProfile);
  if (!profile)
    return profile.takeError();
  TuningRecord tuning;
  if (llvm::Error error = loadTuningRecordFor("opencl", options.tuningRecord).moveInto(tuning))
    return error;
  return std::make_unique<OpenCLTarget>(options, std::move(*profile), std::move(tuning));
}

} // namespace castnn::opencl
