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

static int64_t estimateLanesPerUnit(const DeviceInfo &device) {
  constexpr int64_t cpu = 16, nvidia = 128, otherGpu = 64;
  if (!(device.type & cl::typeGpu))
    return cpu;
  return llvm::StringRef(device.platformName).contains("NVIDIA") ? nvidia : otherGpu;
}

DeviceProfile profileOf(const DeviceInfo &device) {
  constexpr int64_t fewRegisters = 96;
  // About the same for devices of all sizes.
  constexpr double multiplyAddsPerLoadedByte = 13;
  const DeviceProfile desktop;
  const llvm::StringRef name = device.name;
  const bool isDiscreteGpu = (device.type & cl::typeGpu) && !device.sharesHostMemory;
  // Adreno has local memory, and is faster without it.
  const bool wantsLocalMemory = device.hasDedicatedLocalMemory && !name.contains("Adreno");
  auto number = [](uint64_t value) {
    return static_cast<int64_t>(std::min<uint64_t>(value, INT64_MAX));
  };
  const int64_t lanes = estimateLanesPerUnit(device);
  const double perMicrosecond = double(device.computeUnits) * double(lanes) * device.clockMhz;
  return {.name = name.str(),
          .maxGroupSize = std::min(desktop.maxGroupSize, number(device.groupLimit())),
          .localBytes = wantsLocalMemory ? number(device.localBytes) : 0,
          .maxBufferBytes = number(device.maxBufferBytes),
          .maxParameterBytes = number(device.maxParameterBytes),
          .registers = isDiscreteGpu ? desktop.registers : fewRegisters,
          .computeUnits = device.computeUnits,
          .lanesPerUnit = lanes,
          .clockMhz = device.clockMhz,
          .memoryGBPerSecond =
              1 + static_cast<int64_t>(perMicrosecond / (1e3 * multiplyAddsPerLoadedByte)),
          .tensorCores = device.hasTensorCores ? desktop.tensorCores : 0,
          .warpgroupLocalBytes = device.hasWarpgroups ? number(device.warpgroupLocalBytes()) : 0};
}

} // namespace castnn::opencl
