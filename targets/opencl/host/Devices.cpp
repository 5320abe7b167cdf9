// Lists devices through the runtime, and derives their profiles.
#include "targets/opencl/host/Devices.h"

namespace castnn::opencl {

namespace cl = castnn_runtime::cl;

namespace {

struct Machine {
  std::array<char, 1024> text{};
  castnn_runtime::Message message{text.data(), text.size()};
  cl::Library api{};
  cl::DeviceList devices;
  castnn_status status = api.load(message) ? CASTNN_NO_DEVICE : devices.load(api, message);
};

} // namespace

llvm::Expected<std::vector<ListedDevice>> listDevices() {
  Machine machine;
  if (machine.status)
    return llvm::createStringError(machine.message.text());
  DeviceInfo chosen{};
  machine.devices.choose(nullptr, chosen, machine.message);
  std::vector<ListedDevice> devices;
  for (const DeviceInfo &device : machine.devices) {
    cl::isUsable(device, machine.message.clear());
    devices.push_back({device, machine.message.text(), device.id == chosen.id});
  }
  return devices;
}

llvm::Expected<DeviceInfo> findDevice(const std::string &selector) {
  Machine machine;
  DeviceInfo chosen{};
  if (machine.status || machine.devices.choose(selector.c_str(), chosen, machine.message))
    return llvm::createStringError(machine.message.text());
  return chosen;
}

DeviceProfile profileOf(const DeviceInfo &device) {
  const DeviceProfile desktop;
  const llvm::StringRef name = device.name;
  const bool isGpu = device.type & cl::typeGpu;
  // Adreno has local memory, and is faster without it.
  const bool wantsLocalMemory = device.hasDedicatedLocalMemory && !name.contains("Adreno");
  auto number = [](uint64_t value) {
    return static_cast<int64_t>(std::min<uint64_t>(value, INT64_MAX));
  };
  DeviceProfile profile{.name = name.str(),
                        .maxGroupSize = std::min(desktop.maxGroupSize, number(device.groupLimit())),
                        .localBytes = wantsLocalMemory ? number(device.localBytes) : 0,
                        .maxBufferBytes = number(device.maxBufferBytes),
                        .registers = isGpu && !device.sharesHostMemory ? desktop.registers : 96,
                        .computeUnits = device.computeUnits,
                        .lanesPerUnit = !isGpu ? 16
                                        : llvm::StringRef(device.platformName).contains("NVIDIA")
                                            ? 128
                                            : 64,
                        .clockMhz = device.clockMhz};
  // Devices of all sizes do some 13 multiply-adds in the time that they load a byte.
  profile.memoryGBPerSecond =
      static_cast<int64_t>(double(profile.computeUnits) * double(profile.lanesPerUnit) *
                           double(profile.clockMhz) / 13e3) +
      1;
  return profile;
}

} // namespace castnn::opencl
