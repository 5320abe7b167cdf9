// Builds programs for a session's device: from a cached binary, or else from source.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_opencl_cache.h"
#include "castnn_opencl_connection.h"

namespace CASTNN_NAMESPACE::cl {

class ProgramBuilder {
public:
  explicit ProgramBuilder(const Connection &connection)
      : connection(connection), api(connection.api), device(connection.device) {}

  /// Once the connection is open.
  void initialize(const char *cacheOption) {
    cache.locate(cacheOption);
    Message text(options, sizeof options);
    printBuildOptions(device, text);
  }

  /// `kernelName` is any kernel in the sources. A program that does not build is still given, with
  /// `buildError`, since it holds the log. The caller releases it.
  castnn_status build(const Array<const char *> &sources, const char *kernelName, Program &program,
                      Error &buildError) {
    Digest key;
    key.add(device.platformName).add(device.platformVersion).add(device.name).add(device.version);
    key.add(device.driverVersion).add(options);
    for (const char *source : sources)
      key.add(source);
    if (Array<unsigned char> binary;
        cache.load(key, binary) && (program = buildBinary(binary, kernelName)))
      return CASTNN_OK;

    Error result = 0;
    program =
        api.clCreateProgramWithSource(connection.context, static_cast<uint32_t>(sources.size()),
                                      sources.begin(), nullptr, &result);
    CASTNN_TRY(connection.check(result, "clCreateProgramWithSource"));
    buildError = api.clBuildProgram(program, 1, &device.id, options, nullptr, nullptr);
    const bool mayNeedHopper = buildError && device.nvidiaMajor == hopper;
    if (Program rebuilt = mayNeedHopper ? rebuildForHopper(program, kernelName) : nullptr) {
      api.clReleaseProgram(program);
      program = rebuilt;
      buildError = 0;
    }
    if (!buildError)
      storeBinary(key, program);
    return CASTNN_OK;
  }

  /// Appends the error and the log of a build that failed.
  castnn_status explain(Program program, Error buildError) const {
    const castnn_status status = connection.check(buildError, "clBuildProgram");
    auto get = [&](Program built, Query query, size_t bytes, void *value, size_t *needed) {
      return api.clGetProgramBuildInfo(built, device.id, query, bytes, value, needed);
    };
    Array<char> log;
    if (readText(get, program, ProgramBuildLog, log) == 0)
      connection.error << " on " << device.name << "; the build log:\n" << log.begin();
    return status;
  }

private:
  /// Null unless the driver takes the binary, and it yields the named kernel.
  Program buildBinary(const Array<unsigned char> &binary, const char *kernelName) const {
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

  /// A context of several devices has a binary for each, and fails the first query.
  bool readBinary(Program program, Array<unsigned char> &binary) const {
    size_t bytes = 0;
    if (api.clGetProgramInfo(program, ProgramBinarySizes, sizeof bytes, &bytes, nullptr) ||
        !bytes || !binary.allocate(bytes))
      return false;
    unsigned char *data = binary.begin();
    return api.clGetProgramInfo(program, ProgramBinaries, sizeof data, &data, nullptr) == 0;
  }

  void storeBinary(const Digest &key, Program program) {
    if (Array<unsigned char> binary; cache.isOn() && readBinary(program, binary))
      cache.store(key, binary);
  }

  /// `wgmma` needs the architecture sm_90a, which no build option selects. But the binary is PTX,
  /// and the driver keeps it when only its assembler has failed. Null if that does not help.
  Program rebuildForHopper(Program failed, const char *kernelName) const {
    constexpr char directive[] = ".target sm_90";
    Array<unsigned char> ptx, edited;
    if (!readBinary(failed, ptx) || !edited.allocate(ptx.size() + 1))
      return nullptr;
    const auto *text = reinterpret_cast<const char *>(ptx.begin());
    const char *found = strstr(text, directive);
    if (!found)
      return nullptr;
    const size_t end = static_cast<size_t>(found - text) + strlen(directive);
    memcpy(edited.begin(), text, end);
    edited[end] = 'a';
    memcpy(edited.begin() + end + 1, text + end, ptx.size() - end);
    return buildBinary(edited, kernelName);
  }

  const Connection &connection;
  const Library &api;
  const DeviceInfo &device;
  ProgramCache cache;
  char options[192] = {};
};

} // namespace CASTNN_NAMESPACE::cl
