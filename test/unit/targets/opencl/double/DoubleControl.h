// How a test steers the OpenCL test double, and what the double tells it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// Zero and the empty string leave the real device's value.
struct PretendedDevice {
  std::string name, version, languageVersion, driverVersion;
  uint64_t maxGroupSize = 0, maxItemSize = 0, localBytes = 0, maxBufferBytes = 0, globalBytes = 0;
  uint64_t maxParameterBytes = 0;
  std::string profile, extensions;
  /// Bits to clear in CL_DEVICE_SINGLE_FP_CONFIG.
  uint64_t missingFloatFeatures = 0;
  /// The estimates in the prelude's division and square root are multiplied by this.
  std::string estimateFactor;
  /// The group size that each built kernel reports as its limit.
  uint64_t kernelGroupSize = 0;
  /// Launches in larger groups fail with CL_OUT_OF_RESOURCES, whatever was reported.
  uint64_t launchableGroupSize = 0;
  /// Such a launch is accepted, and its event then fails.
  bool refusesLate = false;
  /// Taken out of the reported local memory by the driver.
  uint64_t reservedLocalBytes = 0;
  /// Longer programs, and those with this text in them, fail to build.
  uint64_t maxProgramBytes = 0;
  std::string unbuildableText;
  /// Unless empty, such a program has PTX for this architecture, which builds for sm_90a alone.
  std::string failedTarget;
  uint32_t nvidiaMajor = 0;
  /// Every launch fails with CL_OUT_OF_RESOURCES, as when another program has taken them.
  bool isExhausted = false;
  bool lacksDoubles = false;
  bool lacksCompiler = false;
  bool rejectsBinaries = false;
  bool hasNoPlatform = false;
};

struct DoubleControl {
  PretendedDevice device;
  /// The call with this number, counting from 1, fails with `injectedError`.
  int64_t failingCall = 0;
  int32_t injectedError = -6;
  /// The launch and the transfer with these numbers end abnormally, which only their events tell.
  int64_t abortedLaunch = 0, abortedTransfer = 0;
  /// That launch writes its results first. Otherwise it does nothing.
  bool abortsAfterWriting = false;

  int64_t calls = 0, liveObjects = 0, buffers = 0, sourceBuilds = 0, binaryBuilds = 0;
  int64_t argumentsSet = 0, transfers = 0, launches = 0;
  /// The function that `failingCall` hit.
  std::string failedFunction;
  /// The names of the kernels that ran.
  std::vector<std::string> launched;
  /// Calls that a well-behaved program would not have made on the pretended device.
  std::vector<std::string> violations;
};

/// A program that does not link the double sets CASTNN_DOUBLE_DEVICE to a key of `knownDevice`.
extern "C" DoubleControl *castnn_double_control();

/// The devices on which inference libraries have failed.
inline PretendedDevice knownDevice(const std::string &key) {
  constexpr uint64_t kiB = 1 << 10, miB = 1 << 20;
  if (key == "radeon-4850")
    return {.name = "ATI RV770",
            .version = "OpenCL 1.0 AMD-APP (937.2)",
            .maxGroupSize = 256,
            .localBytes = 16 * kiB,
            .maxBufferBytes = 128 * miB};
  if (key == "radeon-7970")
    return {.name = "Tahiti",
            .version = "OpenCL 1.2 AMD-APP (1800.8)",
            .languageVersion = "OpenCL C 1.2",
            .maxGroupSize = 256,
            .localBytes = 32 * kiB,
            .maxBufferBytes = 2112 * miB,
            .globalBytes = 3072 * miB};
  if (key == "apple-cpu")
    return {.name = "Apple CPU",
            .version = "OpenCL 1.2",
            .languageVersion = "OpenCL C 1.2",
            .maxGroupSize = 1024,
            .maxItemSize = 1024,
            .localBytes = 32 * kiB,
            .kernelGroupSize = 1};
  if (key == "mali")
    return {.name = "Mali-T628",
            .version = "OpenCL 1.1",
            .languageVersion = "OpenCL C 1.1",
            .maxGroupSize = 256,
            .localBytes = 32 * kiB,
            .maxBufferBytes = 1 * miB,
            .launchableGroupSize = 32,
            .refusesLate = true};
  if (key == "adreno")
    return {.name = "Adreno 330",
            .version = "OpenCL 1.1 Adreno(TM) 330",
            .languageVersion = "OpenCL C 1.1",
            .maxGroupSize = 256,
            .localBytes = 8 * kiB,
            .maxBufferBytes = 1 * miB,
            .reservedLocalBytes = 32,
            .maxProgramBytes = 32 * kiB,
            .lacksDoubles = true};
  if (key == "embedded")
    return {.name = "Small GPU",
            .maxParameterBytes = 256,
            .profile = "EMBEDDED_PROFILE",
            .extensions = "cl_khr_byte_addressable_store"};
  if (key == "divides-low" || key == "divides-high") // By up to 4 ulp.
    return {.missingFloatFeatures = 128 | 32,        // Correctly rounded division, and FMA.
            .estimateFactor = key == "divides-low" ? "0.99999976f" : "1.00000024f"};
  return {.hasNoPlatform = key == "no-platform"};
}
