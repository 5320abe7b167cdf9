// Builds the kernels that a session asks for, and knows which of them the device cannot run.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_opencl_cache.h"
#include "castnn_opencl_connection.h"
#include "castnn_opencl_tables.h"

namespace CASTNN_NAMESPACE::cl {

class Kernels {
public:
  Kernels(const Connection &connection, const Tables &tables)
      : connection(connection), api(connection.api), device(connection.device), tables(tables) {}

  ~Kernels() {
    for (const State &state : states)
      if (state.ownsProgram)
        api.clReleaseProgram(state.program);
  }

  castnn_status initialize(const char *cacheOption) {
    if (!states.allocate(tables.kernelCount))
      return outOfMemory(connection.error);
    cache.locate(cacheOption);
    Message text(options, sizeof options);
    printBuildOptions(device, text);
    for (uint32_t k = 0; k < tables.kernelCount; ++k) {
      const KernelCode &code = tables.kernels[k];
      const uint64_t preferred = code.groupSize ? code.groupSize : preferredGroupSize;
      states[k].groupLimit = smaller(preferred, device.groupLimit());
      states[k].localBytes = code.localBytes;
    }
    return CASTNN_OK;
  }

  /// As far as is known: building or launching a kernel can still show that it does not fit.
  bool fits(uint32_t kernel) const { return obstacleOf(kernel) == Obstacle::None; }

  size_t groupSize(uint32_t kernel) const { return static_cast<size_t>(states[kernel].groupLimit); }
  Program program(uint32_t kernel) const { return states[kernel].program; }

  /// Asks for the kernel at the next `build`. Returns whether it has yet to be built.
  bool request(uint32_t kernel) { return states[kernel].wanted = !states[kernel].program; }

  /// Builds the requested kernels. One that the device rejects is no failure: it stops fitting.
  castnn_status build() {
    Array<uint32_t> batch;
    if (!batch.allocate(tables.kernelCount))
      return outOfMemory(connection.error);
    size_t count = 0, bytes = 0;
    for (uint32_t k = 0; k < tables.kernelCount; ++k) {
      if (!states[k].wanted)
        continue;
      states[k].wanted = false;
      const size_t size = sourceBytes(k);
      if (count && bytes + size > maxProgramBytes) {
        CASTNN_CL_TRY(buildTogether(batch.begin(), count));
        count = bytes = 0;
      }
      batch[count++] = k;
      bytes += size;
    }
    return count ? buildTogether(batch.begin(), count) : CASTNN_OK;
  }

  /// Records that the device would not launch the kernel. It goes on fitting only if it can run in
  /// smaller groups.
  void refuse(uint32_t kernel, Error error) {
    State &state = states[kernel];
    if (!tables.kernels[kernel].groupSize && state.groupLimit > 1)
      state.groupLimit /= 2;
    else
      state.launchError = error;
  }

  /// Appends why the kernel does not fit.
  castnn_status explain(uint32_t kernel) const {
    const State &state = states[kernel];
    Message &error = connection.error;
    switch (obstacleOf(kernel)) {
    case Obstacle::Doubles:
      error << "it computes in float64, and " << device.name << " lacks cl_khr_fp64";
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::GroupSize:
      error << "it needs work-groups of " << tables.kernels[kernel].groupSize << ", and "
            << device.name << " allows " << state.groupLimit;
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::LocalMemory:
      error << "it needs " << state.localBytes << " bytes of local memory, and " << device.name
            << " can give " << device.usableLocalBytes();
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::Build: return explainBuild(state);
    case Obstacle::Launch:
    case Obstacle::None: break;
    }
    return connection.check(state.launchError, "clEnqueueNDRangeKernel");
  }

private:
  /// Some mobile compilers fail on large programs, and each program has a fixed cost.
  static constexpr size_t maxProgramBytes = size_t{96} << 10;
  static constexpr uint64_t preferredGroupSize = 128;

  enum class Obstacle : uint8_t { None, Doubles, GroupSize, LocalMemory, Build, Launch };

  struct State {
    /// After a failed build, the program that holds the log.
    Program program;
    uint64_t groupLimit, localBytes;
    Error buildError, launchError;
    bool ownsProgram, wanted;
  };

  Obstacle obstacleOf(uint32_t kernel) const {
    const KernelCode &code = tables.kernels[kernel];
    const State &state = states[kernel];
    return code.needsDoubles && !device.hasDoubles        ? Obstacle::Doubles
           : code.groupSize > state.groupLimit            ? Obstacle::GroupSize
           : state.localBytes > device.usableLocalBytes() ? Obstacle::LocalMemory
           : state.buildError                             ? Obstacle::Build
           : state.launchError                            ? Obstacle::Launch
                                                          : Obstacle::None;
  }

  castnn_status explainBuild(const State &state) const {
    const castnn_status status = connection.check(state.buildError, "clBuildProgram");
    auto get = [&](Program program, Query query, size_t bytes, void *value, size_t *needed) {
      return api.clGetProgramBuildInfo(program, device.id, query, bytes, value, needed);
    };
    Array<char> log;
    if (readText(get, state.program, ProgramBuildLog, log) == 0)
      connection.error << " on " << device.name << "; the build log:\n" << log.begin();
    return status;
  }

  size_t sourceBytes(uint32_t kernel) const {
    const KernelCode &code = tables.kernels[kernel];
    size_t bytes = 0;
    for (uint32_t i = 0; i < code.sourceCount; ++i)
      bytes += strlen(tables.sources[code.firstSource + i]);
    return bytes;
  }

  /// Builds one program of these kernels. If that fails, tries each half, so that only the kernels
  /// at fault are lost.
  castnn_status buildTogether(const uint32_t *kernels, size_t count) {
    Program program = nullptr;
    Error buildError = 0;
    CASTNN_CL_TRY(createProgram(kernels, count, program, buildError));
    if (buildError && count > 1) {
      api.clReleaseProgram(program);
      CASTNN_CL_TRY(buildTogether(kernels, count / 2));
      return buildTogether(kernels + count / 2, count - count / 2);
    }
    states[kernels[0]].ownsProgram = true;
    for (size_t i = 0; i < count; ++i) {
      states[kernels[i]].program = program;
      states[kernels[i]].buildError = buildError;
    }
    for (size_t i = 0; i < count && !buildError; ++i)
      CASTNN_CL_TRY(readLimits(kernels[i]));
    return CASTNN_OK;
  }

  castnn_status createProgram(const uint32_t *kernels, size_t count, Program &program,
                              Error &buildError) {
    size_t sourceCount = 1;
    for (size_t i = 0; i < count; ++i)
      sourceCount += tables.kernels[kernels[i]].sourceCount;
    Array<const char *> sources;
    if (!sources.allocate(sourceCount))
      return outOfMemory(connection.error);
    const char **next = sources.begin();
    *next++ = tables.sources[0];
    for (size_t i = 0; i < count; ++i)
      for (uint32_t s = 0; s < tables.kernels[kernels[i]].sourceCount; ++s)
        *next++ = tables.sources[tables.kernels[kernels[i]].firstSource + s];

    Digest key;
    key.add(device.platformName).add(device.platformVersion).add(device.name).add(device.version);
    key.add(device.driverVersion).add(options);
    for (const char *source : sources)
      key.add(source);
    if ((program = loadBinary(key, tables.kernels[kernels[0]].name)))
      return CASTNN_OK;

    Error result = 0;
    program = api.clCreateProgramWithSource(connection.context, static_cast<uint32_t>(sourceCount),
                                            sources.begin(), nullptr, &result);
    CASTNN_CL_TRY(connection.check(result, "clCreateProgramWithSource"));
    buildError = api.clBuildProgram(program, 1, &device.id, options, nullptr, nullptr);
    if (!buildError)
      storeBinary(key, program);
    return CASTNN_OK;
  }

  /// Null unless the cache has a binary that the driver takes, and that yields the named kernel.
  Program loadBinary(const Digest &key, const char *kernelName) const {
    Array<unsigned char> binary;
    if (!cache.load(key, binary))
      return nullptr;
    const size_t bytes = binary.size();
    const unsigned char *data = binary.begin();
    Program program = api.clCreateProgramWithBinary(connection.context, 1, &device.id, &bytes,
                                                    &data, nullptr, nullptr);
    if (!program)
      return nullptr;
    if (api.clBuildProgram(program, 1, &device.id, options, nullptr, nullptr) == 0) {
      if (Kernel kernel = api.clCreateKernel(program, kernelName, nullptr)) {
        api.clReleaseKernel(kernel);
        return program;
      }
    }
    api.clReleaseProgram(program);
    return nullptr;
  }

  /// A context of several devices has a binary for each. It fails the first query, and is not
  /// cached.
  void storeBinary(const Digest &key, Program program) {
    size_t bytes = 0;
    Array<unsigned char> binary;
    if (!cache.isOn() ||
        api.clGetProgramInfo(program, ProgramBinarySizes, sizeof bytes, &bytes, nullptr) ||
        !bytes || !binary.allocate(bytes))
      return;
    unsigned char *data = binary.begin();
    if (api.clGetProgramInfo(program, ProgramBinaries, sizeof data, &data, nullptr) == 0)
      cache.store(key, binary);
  }

  /// A built kernel can have lower limits than its device, and need more than it declares.
  castnn_status readLimits(uint32_t index) {
    State &state = states[index];
    Error result = 0;
    Kernel kernel = api.clCreateKernel(state.program, tables.kernels[index].name, &result);
    CASTNN_CL_TRY(connection.check(result, "clCreateKernel"));
    size_t groupLimit = 0;
    uint64_t localBytes = 0;
    result = api.clGetKernelWorkGroupInfo(kernel, device.id, KernelMaxGroupSize, sizeof groupLimit,
                                          &groupLimit, nullptr);
    if (!result)
      result = api.clGetKernelWorkGroupInfo(kernel, device.id, KernelLocalMemory, sizeof localBytes,
                                            &localBytes, nullptr);
    api.clReleaseKernel(kernel);
    CASTNN_CL_TRY(connection.check(result, "clGetKernelWorkGroupInfo"));
    if (groupLimit < state.groupLimit)
      state.groupLimit = groupLimit ? groupLimit : 1;
    if (localBytes > device.localBytes)
      state.localBytes = localBytes;
    return CASTNN_OK;
  }

  const Connection &connection;
  const Library &api;
  const DeviceInfo &device;
  const Tables &tables;
  Array<State> states;
  ProgramCache cache;
  char options[96] = {};
};

} // namespace CASTNN_NAMESPACE::cl
