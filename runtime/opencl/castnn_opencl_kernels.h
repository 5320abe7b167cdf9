// Builds the kernels that a session asks for, and knows which of them the device cannot run.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_opencl_programs.h"
#include "castnn_opencl_tables.h"

namespace CASTNN_NAMESPACE::cl {

class Kernels {
public:
  Kernels(const Connection &connection, const Tables &tables)
      : connection(connection), api(connection.api), device(connection.device), tables(tables),
        programs(connection) {}

  ~Kernels() {
    for (const State &state : states)
      if (state.ownsProgram)
        api.clReleaseProgram(state.program);
  }

  castnn_status initialize(const char *cacheOption) {
    if (!states.allocate(tables.kernelCount))
      return outOfMemory(connection.error);
    programs.initialize(cacheOption);
    for (uint32_t k = 0; k < tables.kernelCount; ++k) {
      const KernelCode &code = tables.kernels[k];
      const uint64_t preferred = code.groupSize ? code.groupSize : preferredGroupSize;
      states[k].groupLimit = smaller(preferred, device.groupLimit());
      states[k].localBytes = code.localBytes;
    }
    for (const Step *step = tables.steps; step != tables.steps + tables.stepCount; ++step)
      if (step->kind == StepKind::Launch)
        states[step->kernel].parameterBytes =
            device.parameterBytes(step->argumentCount + tables.kernels[step->kernel].reportsFaults);
    return CASTNN_OK;
  }

  /// As far as is known: building or launching a kernel can still show that it does not fit.
  bool fits(uint32_t kernel) const { return obstacleOf(kernel) == Obstacle::None; }

  size_t groupSize(uint32_t kernel) const {
    return static_cast<size_t>(states[kernel].groupLimit >> states[kernel].halvings);
  }
  Program program(uint32_t kernel) const { return states[kernel].program; }

  /// Asks for the kernel at the next `build`. Returns whether it has yet to be built.
  bool request(uint32_t kernel) {
    states[kernel].wanted = !states[kernel].program;
    return states[kernel].wanted;
  }

  /// Builds the requested kernels. One that the device rejects is no failure: it stops fitting.
  /// Others may then have to be requested again.
  castnn_status build() {
    Array<uint32_t> batch;
    if (!batch.allocate(tables.kernelCount))
      return outOfMemory(connection.error);
    size_t count = 0, bytes = 0;
    for (uint32_t k = 0; k < tables.kernelCount; ++k) {
      const bool isWanted = states[k].wanted && fits(k);
      states[k].wanted = false;
      if (!isWanted)
        continue;
      const size_t size = sourceBytes(k);
      if (count && bytes + size > maxProgramBytes) {
        CASTNN_TRY(buildTogether(batch.begin(), count));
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
    if (!tables.kernels[kernel].groupSize && groupSize(kernel) > 1)
      ++state.halvings;
    else
      state.launchError = error;
  }

  void forgetRefusals() {
    for (State &state : states) {
      state.halvings = 0;
      state.launchError = 0;
    }
  }

  /// Appends why the kernel does not fit.
  castnn_status explain(uint32_t kernel) const {
    const State &state = states[kernel];
    Message &error = connection.error;
    switch (obstacleOf(kernel)) {
    case Obstacle::Doubles:
      error << "it computes in float64, and " << device.name << " lacks cl_khr_fp64";
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::Longs:
      error << "it computes in 64-bit integers, and " << device.name << " lacks cles_khr_int64";
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::Instructions:
      error << "it needs tensor cores, wgmma or cl_khr_fp16, which " << device.name << " lacks";
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::Atomics:
      error << "it checks its data, and " << device.name
            << " lacks cl_khr_global_int32_base_atomics, with which it would report a fault";
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::Parameters:
      error << "its parameters take " << state.parameterBytes << " bytes, and " << device.name
            << " allows " << device.maxParameterBytes
            << "; compile the model with --device-profile minimal, or with this device's profile";
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::GroupSize:
      error << "it needs work-groups of " << tables.kernels[kernel].groupSize << ", and "
            << device.name << " allows " << state.groupLimit;
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::LocalMemory:
      error << "it needs " << state.localBytes << " bytes of local memory, and " << device.name
            << " can give " << localBytesFor(tables.kernels[kernel]);
      return CASTNN_UNSUPPORTED_DEVICE;
    case Obstacle::Build: return programs.explain(state.program, state.buildError);
    case Obstacle::Launch:
    case Obstacle::None: break;
    }
    return connection.check(state.launchError, "clEnqueueNDRangeKernel");
  }

private:
  /// Some mobile compilers fail on large programs, and each program has a fixed cost.
  static constexpr size_t maxProgramBytes = size_t{96} << 10;
  static constexpr uint64_t preferredGroupSize = 128;

  enum class Obstacle : uint8_t {
    None,
    Doubles,
    Longs,
    Instructions,
    Atomics,
    Parameters,
    GroupSize,
    LocalMemory,
    Build,
    Launch
  };

  struct State {
    /// After a failed build, the program that holds the log.
    Program program;
    uint64_t groupLimit, localBytes, parameterBytes;
    /// Of the group's size, after refused launches.
    uint32_t halvings;
    Error buildError, launchError;
    bool ownsProgram, wanted;
  };

  uint64_t localBytesFor(const KernelCode &code) const {
    return code.needsWarpgroups ? device.warpgroupLocalBytes() : device.usableLocalBytes();
  }

  Obstacle obstacleOf(uint32_t kernel) const {
    const KernelCode &code = tables.kernels[kernel];
    const State &state = states[kernel];
    if ((code.needsTensorCores && !device.hasTensorCores) ||
        (code.needsHalves && !device.hasHalves) ||
        (code.needsWarpgroups && (!device.hasWarpgroups || (rejectsWarpgroups && !state.program))))
      return Obstacle::Instructions;
    return code.needsDoubles && !device.hasDoubles           ? Obstacle::Doubles
           : code.needsLongs && !device.hasLongs             ? Obstacle::Longs
           : code.reportsFaults && !device.hasAtomics        ? Obstacle::Atomics
           : state.parameterBytes > device.maxParameterBytes ? Obstacle::Parameters
           : code.groupSize > state.groupLimit               ? Obstacle::GroupSize
           : state.localBytes > localBytesFor(code)          ? Obstacle::LocalMemory
           : state.buildError                                ? Obstacle::Build
           : state.launchError                               ? Obstacle::Launch
                                                             : Obstacle::None;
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
    CASTNN_TRY(createProgram(kernels, count, program, buildError));
    // A driver that cannot build one kernel with `wgmma` builds none, and halving would be slow.
    for (size_t i = 0; buildError && count > 1 && i < count; ++i)
      if (tables.kernels[kernels[i]].needsWarpgroups) {
        api.clReleaseProgram(program);
        rejectsWarpgroups = true;
        return CASTNN_OK;
      }
    if (buildError && count > 1) {
      api.clReleaseProgram(program);
      CASTNN_TRY(buildTogether(kernels, count / 2));
      return buildTogether(kernels + count / 2, count - count / 2);
    }
    states[kernels[0]].ownsProgram = true;
    for (size_t i = 0; i < count; ++i) {
      states[kernels[i]].program = program;
      states[kernels[i]].buildError = buildError;
    }
    for (size_t i = 0; i < count && !buildError; ++i)
      CASTNN_TRY(readLimits(kernels[i]));
    return CASTNN_OK;
  }

  /// The source is the prelude and then each kernel's pieces.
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
    return programs.build(sources, tables.kernels[kernels[0]].name, program, buildError);
  }

  /// A built kernel can have lower limits than its device, and need more than it declares.
  castnn_status readLimits(uint32_t index) {
    State &state = states[index];
    Error result = 0;
    Kernel kernel = api.clCreateKernel(state.program, tables.kernels[index].name, &result);
    CASTNN_TRY(connection.check(result, "clCreateKernel"));
    size_t groupLimit = 0;
    uint64_t localBytes = 0;
    result = api.clGetKernelWorkGroupInfo(kernel, device.id, KernelMaxGroupSize, sizeof groupLimit,
                                          &groupLimit, nullptr);
    if (!result)
      result = api.clGetKernelWorkGroupInfo(kernel, device.id, KernelLocalMemory, sizeof localBytes,
                                            &localBytes, nullptr);
    api.clReleaseKernel(kernel);
    CASTNN_TRY(connection.check(result, "clGetKernelWorkGroupInfo"));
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
  ProgramBuilder programs;
  bool rejectsWarpgroups = false;
};

} // namespace CASTNN_NAMESPACE::cl
