// Lists the OpenCL devices with their limits, and picks one.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_opencl_array.h"
#include "castnn_opencl_library.h"

namespace CASTNN_NAMESPACE::cl {

/// The first of NVIDIA's compute capabilities with `cp.async`, TF32 and bf16.
constexpr uint32_t ampere = 8;
/// The only one with `wgmma`.
constexpr uint32_t hopper = 9;

/// Sizes are 64 bits wide on every platform.
struct DeviceInfo {
  using Text = char[160];

  Device id;
  Platform platform;
  Text name, platformName, platformVersion, driverVersion, version, languageVersion;
  uint64_t type, floatConfig;
  uint64_t globalBytes, maxBufferBytes, localBytes, maxParameterBytes;
  /// The most work-items in a group, and in its first dimension, which is the one kernels use.
  uint64_t maxGroupSize, maxItemSize;
  uint32_t computeUnits, clockMhz, addressBits, available, hasCompiler, littleEndian,
      sharesHostMemory;
  /// False where local memory is a part of global memory.
  bool hasDedicatedLocalMemory;
  bool hasDoubles;
  /// Only a device of the embedded profile may lack 64-bit integers or atomic functions.
  bool hasLongs, hasAtomics;
  bool isNvidia;
  /// NVIDIA's int8 dot product instruction, `dp4a`.
  bool hasDp4a;
  /// It has `cl_khr_fp16`, with denormals.
  bool computesInFp16;
  /// The kernels for NVIDIA's `mma.sync`, for its `wgmma` and for fp16 can run, if only by
  /// emulation.
  bool hasTensorCores, hasWarpgroups, hasHalves;
  /// Of NVIDIA's compute capability; else 0.
  uint32_t nvidiaMajor;

  uint64_t groupLimit() const { return smaller(maxItemSize, maxGroupSize); }

  /// Each pointer is a buffer and an offset, which drivers pad to the size of the buffer's address.
  uint64_t parameterBytes(uint32_t pointers) const {
    return uint64_t{pointers} * (addressBits == 32 ? 8 : 16);
  }

  /// What a kernel may declare: drivers take a little local memory for themselves.
  uint64_t usableLocalBytes() const {
    constexpr uint64_t driverBytes = 256;
    return localBytes - smaller(localBytes, driverBytes);
  }

  /// The same for a kernel with `wgmma`, whose architecture has no limit of 48 KiB.
  uint64_t warpgroupLocalBytes() const {
    return nvidiaMajor == hopper ? uint64_t{226} << 10 : usableLocalBytes();
  }
};

/// Whether the first number in text like "OpenCL C 1.2 vendor" is 1.1 or later.
inline bool isAtLeastOneOne(const char *text) {
  while (*text && (*text < '0' || *text > '9'))
    ++text;
  return *text > '1' || (*text == '1' && text[1] == '.' && text[2] >= '1' && text[2] <= '9');
}

/// Reads a string of any length.
template <typename Getter, typename Object>
Error readText(Getter get, Object object, Query query, Array<char> &text) {
  size_t bytes = 0;
  if (const Error error = get(object, query, 0, nullptr, &bytes))
    return error;
  return text.allocate(bytes) ? get(object, query, bytes, text.begin(), nullptr) : outOfHostMemory;
}

inline castnn_status describeDevice(const Library &api, Device id, DeviceInfo &info,
                                    Message &error) {
  info = {};
  info.id = id;
  Error result = 0;
  Array<char> text;
  auto read = [&](Query query, auto &value) {
    if (!result)
      result = api.clGetDeviceInfo(id, query, sizeof value, &value, nullptr);
  };
  auto readName = [&](auto get, auto object, Query query, DeviceInfo::Text &name) {
    if (!result && !(result = readText(get, object, query, text)))
      Message(name, sizeof name) << text.begin();
  };
  size_t groupSize = 0, itemSizes[16] = {}, parameterBytes = 0;
  DeviceInfo::Text profile = {};
  constexpr uint32_t dedicated = 1;
  uint32_t localType = 0;
  read(DevicePlatform, info.platform);
  readName(api.clGetPlatformInfo, info.platform, PlatformName, info.platformName);
  readName(api.clGetPlatformInfo, info.platform, PlatformVersion, info.platformVersion);
  readName(api.clGetDeviceInfo, id, DeviceName, info.name);
  readName(api.clGetDeviceInfo, id, DriverVersion, info.driverVersion);
  readName(api.clGetDeviceInfo, id, DeviceVersion, info.version);
  readName(api.clGetDeviceInfo, id, DeviceProfileName, profile);
  read(DeviceType, info.type);
  read(DeviceFloatConfig, info.floatConfig);
  read(DeviceGlobalMemory, info.globalBytes);
  read(DeviceMaxAllocation, info.maxBufferBytes);
  read(DeviceLocalMemory, info.localBytes);
  read(DeviceLocalMemoryType, localType);
  read(DeviceMaxGroupSize, groupSize);
  read(DeviceMaxItemSizes, itemSizes);
  read(DeviceMaxParameterSize, parameterBytes);
  read(DeviceAddressBits, info.addressBits);
  read(DeviceComputeUnits, info.computeUnits);
  read(DeviceClock, info.clockMhz);
  read(DeviceAvailable, info.available);
  read(DeviceHasCompiler, info.hasCompiler);
  read(DeviceLittleEndian, info.littleEndian);
  if (isAtLeastOneOne(info.version)) { // OpenCL 1.0 does not know these two.
    read(DeviceSharesHostMemory, info.sharesHostMemory);
    readName(api.clGetDeviceInfo, id, DeviceLanguageVersion, info.languageVersion);
  }
  if (!result)
    result = readText(api.clGetDeviceInfo, id, DeviceExtensions, text);
  auto has = [&](const char *extension) { return !result && strstr(text.begin(), extension); };
  const bool isEmbedded = strstr(profile, "EMBEDDED") != nullptr;
  info.hasDoubles = has("cl_khr_fp64");
  info.hasLongs = !isEmbedded || has("cles_khr_int64");
  info.hasAtomics = !isEmbedded || has("cl_khr_global_int32_base_atomics");
  info.isNvidia = has("cl_nv_device_attribute_query");
  if (info.isNvidia) {
    uint32_t minor = 0;
    read(DeviceNvidiaMajor, info.nvidiaMajor);
    read(DeviceNvidiaMinor, minor);
    info.hasDp4a = info.nvidiaMajor > 6 || (info.nvidiaMajor == 6 && minor >= 1);
  }
  constexpr uint64_t soundHalves = floatDenormals | floatInfinityAndNan | floatRoundsToNearest;
  uint64_t halfConfig = 0;
  if (has("cl_khr_fp16"))
    read(DeviceHalfConfig, halfConfig);
  const char *emulated = environmentVariable("CASTNN_OPENCL_EMULATE");
  auto emulates = [&](const char *unit) { return emulated && strcmp(emulated, unit) == 0; };
  // The emulation of `wgmma` builds on that of `mma.sync`, so it needs a device with neither.
  info.hasWarpgroups =
      info.nvidiaMajor == hopper || (info.nvidiaMajor < ampere && emulates("warpgroups"));
  info.hasTensorCores =
      info.nvidiaMajor >= ampere || info.hasWarpgroups || emulates("tensor-cores");
  info.computesInFp16 = (halfConfig & soundHalves) == soundHalves;
  info.hasHalves = info.computesInFp16 || emulates("fp16");
  info.maxGroupSize = groupSize;
  info.maxItemSize = itemSizes[0];
  info.maxParameterBytes = parameterBytes;
  info.hasDedicatedLocalMemory = localType == dedicated;
  return check(result, "clGetDeviceInfo", error);
}

/// Whether the device can run any model at all. If not, appends the reason to `why`.
inline bool isUsable(const DeviceInfo &device, Message &why) {
  const char *found = !isAtLeastOneOne(device.version)           ? device.version
                      : !isAtLeastOneOne(device.languageVersion) ? device.languageVersion
                                                                 : nullptr;
  if (found)
    why << device.name << " has " << found << ", and OpenCL 1.1 or later is needed";
  else if (!device.available)
    why << device.name << " is not available";
  else if (!device.hasCompiler)
    why << device.name << " has no OpenCL C compiler";
  else if (!device.littleEndian)
    why << device.name << " is big-endian";
  else if (!(device.floatConfig & floatInfinityAndNan))
    why << device.name << " has no infinities or NaNs in float32 (CL_FP_INF_NAN)";
  else if (!(device.floatConfig & floatRoundsToNearest))
    why << device.name << " does not round float32 to nearest (CL_FP_ROUND_TO_NEAREST)";
  else if (!device.groupLimit() || !device.maxBufferBytes)
    why << device.name << " reports a limit of zero on its work-groups or its buffers";
  else
    return true;
  return false;
}

/// The only place where build options are made. There is no -cl-std: without it, a device compiles
/// the latest 1.x language that it has, and the kernels are valid in all of them.
inline void printBuildOptions(const DeviceInfo &device, Message &options) {
  options << "-w";
  if (device.floatConfig & floatRoundedDivision)
    options << " -cl-fp32-correctly-rounded-divide-sqrt -DCASTNN_ROUNDED_DIVISION";
  // Some other GPUs report an FMA that is several times slower than their `mad`.
  if (device.floatConfig & floatFma && (device.isNvidia || device.type & typeCpu))
    options << " -DCASTNN_FAST_FMA";
  if (device.hasDp4a)
    options << " -DCASTNN_DP4A";
  if (device.nvidiaMajor >= ampere)
    options << " -DCASTNN_TENSOR_CORES=" << uint64_t{device.nvidiaMajor};
  if (device.computesInFp16)
    options << " -DCASTNN_FP16";
}

/// The devices of all platforms, in the order in which users number them. One broken driver does
/// not hide the others.
class DeviceList {
public:
  castnn_status load(const Library &api, Message &error) {
    constexpr uint32_t maxPlatforms = 16, maxDevices = 64;
    if (!devices.allocate(maxDevices))
      return outOfMemory(error);
    Platform platforms[maxPlatforms];
    uint32_t platformCount = 0;
    const Error listed = api.clGetPlatformIDs(maxPlatforms, platforms, &platformCount);
    if (listed || !platformCount) {
      error << "no OpenCL platform is installed";
      if (listed)
        check(listed, "clGetPlatformIDs", error << ": ");
      return CASTNN_NO_DEVICE;
    }
    for (uint32_t p = 0; p < platformCount && p < maxPlatforms; ++p) {
      Device ids[maxDevices];
      uint32_t found = 0;
      const Error result = api.clGetDeviceIDs(platforms[p], typeAll, maxDevices, ids, &found);
      if (result && result != deviceNotFound)
        check(result, "clGetDeviceIDs", error.clear());
      for (uint32_t d = 0; !result && d < found && d < maxDevices && count < maxDevices; ++d)
        count += describeDevice(api, ids[d], devices[count], error.clear()) == CASTNN_OK;
    }
    if (count)
      error.clear();
    else
      error << (error.empty() ? "" : "; ") << "no OpenCL platform has a device";
    return count ? CASTNN_OK : CASTNN_NO_DEVICE;
  }

  const DeviceInfo *begin() const { return devices.begin(); }
  const DeviceInfo *end() const { return devices.begin() + count; }

  /// The best usable device among those that `selector` names: by number, as "gpu" or "cpu", or by
  /// a part of its name or its platform's. With none, CASTNN_OPENCL_DEVICE is the selector.
  castnn_status choose(const char *selector, DeviceInfo &chosen, Message &error) const {
    if (!selector || !*selector)
      selector = environmentVariable("CASTNN_OPENCL_DEVICE");
    selector = selector ? selector : "";
    const DeviceInfo *best = nullptr;
    for (size_t i = 0; i < count; ++i) {
      if (!matches(i, selector))
        continue;
      error << (error.empty() ? "" : "; "); // It collects the reasons, in case none is usable.
      if (isUsable(devices[i], error) && (!best || merit(devices[i]) > merit(*best)))
        best = &devices[i];
    }
    if (best) {
      error.clear();
      chosen = *best;
      return CASTNN_OK;
    }
    if (!error.empty())
      return CASTNN_UNSUPPORTED_DEVICE;
    error << "no OpenCL device matches '" << selector << "'; there are:";
    for (size_t i = 0; i < count; ++i)
      error << "\n  " << i << ": " << devices[i].name << " (" << devices[i].platformName << ")";
    return CASTNN_NO_DEVICE;
  }

private:
  /// GPUs come first, those with memory of their own before the others, and then the largest.
  static uint64_t merit(const DeviceInfo &device) {
    const uint64_t rank = !(device.type & typeGpu) ? 0 : device.sharesHostMemory ? 1 : 2;
    return (rank << 56) + uint64_t{device.computeUnits} * (device.clockMhz + 1);
  }

  static bool containsIgnoringCase(const char *text, const char *part) {
    auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
    for (;; ++text) {
      size_t i = 0;
      while (part[i] && lower(text[i]) == lower(part[i]))
        ++i;
      if (!part[i] || !*text)
        return !part[i];
    }
  }

  bool matches(size_t index, const char *selector) const {
    const DeviceInfo &device = devices[index];
    const size_t length = strlen(selector);
    // Longer numbers are parts of names, as in "7970".
    if (length > 0 && length <= 2 && strspn(selector, "0123456789") == length)
      return strtoul(selector, nullptr, 10) == index;
    if (length == 3 && containsIgnoringCase(selector, "gpu"))
      return device.type & typeGpu;
    if (length == 3 && containsIgnoringCase(selector, "cpu"))
      return device.type & typeCpu;
    return containsIgnoringCase(device.name, selector) ||
           containsIgnoringCase(device.platformName, selector);
  }

  Array<DeviceInfo> devices;
  size_t count = 0;
};

} // namespace CASTNN_NAMESPACE::cl
