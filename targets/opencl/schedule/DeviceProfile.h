// What schedules may assume about an OpenCL device, and its JSON form. Free of MLIR.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

namespace castnn::opencl {

/// Work-items load, compute and store this many neighbouring elements as one vector.
constexpr int64_t vectorLanes = 4;

/// A profile decides only which variants come first. Limits are checked again on the real device.
/// The defaults are the `desktop` profile: an NVIDIA H100, to which the cost model was fitted.
struct DeviceProfile {
  std::string name = "desktop";

  int64_t maxGroupSize = 256;
  /// Zero asks for kernels that keep everything in registers.
  int64_t localBytes = 48 << 10;
  int64_t maxBufferBytes = int64_t{2} << 30;
  /// For all the parameters of one kernel. Only a device of the embedded profile may have less.
  int64_t maxParameterBytes = 1024;
  /// The 32-bit registers that one work-item may use.
  int64_t registers = 255;

  int64_t computeUnits = 132;
  /// The multiply-adds that one compute unit starts in a cycle.
  int64_t lanesPerUnit = 128;
  int64_t clockMhz = 1980;
  int64_t memoryGBPerSecond = 2500;
  /// In each compute unit. Zero leaves the kernels for them out of a bundle.
  int64_t tensorCores = 4;
  /// The local memory of a kernel for Hopper's warpgroups. Zero leaves those out of a bundle.
  int64_t warpgroupLocalBytes = 226 << 10;

  /// For checks of what must hold on any device.
  static DeviceProfile unlimited() {
    return {.maxGroupSize = INT32_MAX, .localBytes = INT32_MAX, .registers = INT32_MAX};
  }

  /// Whether a group may declare this much. Drivers take a little for themselves.
  bool hasLocalMemoryFor(int64_t bytes) const;
  /// How many pointers a kernel may take.
  int64_t maxPointers() const;
  /// About how many work-items keep the device busy.
  int64_t busyItems() const;

  bool operator==(const DeviceProfile &) const = default;
};

/// `desktop`, `mobile` and `minimal`.
llvm::ArrayRef<DeviceProfile> builtInProfiles();

llvm::json::Object toJson(const DeviceProfile &profile);

/// Reads one profile, or the list that `castnn devices --json` writes, of which it takes the
/// default device. Keys that are left out keep their values in `desktop`.
llvm::Expected<DeviceProfile> parseProfile(llvm::StringRef json);

/// A built-in profile by name, or else a file.
llvm::Expected<DeviceProfile> loadProfile(llvm::StringRef nameOrPath);

} // namespace castnn::opencl
