// The OpenCL devices of this machine, as the runtime sees them.
#pragma once

#include "runtime/opencl/castnn_opencl_device.h"
#include "targets/opencl/schedule/DeviceProfile.h"

namespace castnn::opencl {

using castnn_runtime::cl::DeviceInfo;

struct ListedDevice {
  DeviceInfo info;
  /// Why it can run no model, or empty.
  std::string obstacle;
  /// A session takes it unless told otherwise.
  bool isDefault = false;
};

/// In the order of their numbers. Fails, with the reason, if there is none.
llvm::Expected<std::vector<ListedDevice>> listDevices();

/// The device that a session takes with this `opencl_device`.
llvm::Expected<DeviceInfo> findDevice(const std::string &selector);

/// OpenCL tells a device's limits but not its speed, which is estimated from its kind and size.
DeviceProfile profileOf(const DeviceInfo &device);

} // namespace castnn::opencl
