// What the cost models share. A kernel's groups run in waves. A wave takes as long as its busiest
// resource needs, or as long as one group waits for memory, whichever is more.
#pragma once

#include "targets/opencl/schedule/GemmSchedule.h"

#include <algorithm>
#include <cmath>

namespace castnn::opencl {

inline double positive(int64_t value) { return static_cast<double>(std::max<int64_t>(value, 1)); }
inline double partsOf(double whole, double part) { return std::ceil(whole / part); }

/// The time of things that overlap, though not perfectly.
inline double overlapped(double a, double b, double c = 0) {
  return std::cbrt(a * a * a + b * b * b + c * c * c);
}

/// The cycles that one group keeps a compute unit busy for, and that it takes when it is alone.
struct GroupCost {
  double busy, alone;
};

/// What one group takes of a compute unit, which holds at most `most` groups.
struct GroupNeeds {
  double items, registers, localBytes, most = 32;
};

inline double residentGroups(const GroupNeeds &needs, double lanes) {
  constexpr double registersPerLane = 512, localBytesPerLane = 1824, itemsPerLane = 16;
  // What the device takes for each group, on top of what the kernel declares.
  constexpr double localBytesPerGroup = 1024;
  const double byRegisters = lanes * registersPerLane / (needs.registers * needs.items);
  const double byLocalMemory = lanes * localBytesPerLane / (needs.localBytes + localBytesPerGroup);
  return std::clamp(
      std::floor(std::min({byRegisters, byLocalMemory, lanes * itemsPerLane / needs.items})), 1.0,
      needs.most);
}

inline double wavesMicroseconds(double groups, const GroupCost &group, const GroupNeeds &needs,
                                const DeviceProfile &profile) {
  const double perUnit = partsOf(groups, positive(profile.computeUnits));
  const double resident = residentGroups(needs, positive(profile.lanesPerUnit));
  auto wave = [&](double count) {
    return count > 0 ? overlapped(count * group.busy, group.alone) : 0;
  };
  return (std::floor(perUnit / resident) * wave(resident) + wave(std::fmod(perUnit, resident))) /
         positive(profile.clockMhz);
}

/// Those of one left matrix in memory. Windows overlap, so most of what a convolution gathers comes
/// from the cache.
inline double leftElements(const GemmShape &shape) {
  constexpr double usualTaps = 9;
  return positive(shape.rows) * positive(shape.depth) / (shape.gathers ? usualTaps : 1);
}

inline double memoryMicroseconds(double bytes, const DeviceProfile &profile) {
  return bytes / positive(profile.memoryGBPerSecond) / 1e3;
}

} // namespace castnn::opencl
