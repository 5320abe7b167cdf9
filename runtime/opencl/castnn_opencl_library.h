// The part of OpenCL 1.1 that castnn uses, loaded at run time so that a bundle needs neither
// OpenCL's headers nor its library to build.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_opencl_errors.h"
#include "castnn_system.h"

#include <string.h>

#ifdef _WIN32
#define CASTNN_CL_CALL __stdcall
#else
#include <dlfcn.h>
#define CASTNN_CL_CALL
#endif

// The same incomplete types as in <CL/cl.h>, so that a caller's handles need no cast.
// NOLINTBEGIN
struct _cl_platform_id;
struct _cl_device_id;
struct _cl_context;
struct _cl_command_queue;
struct _cl_mem;
struct _cl_program;
struct _cl_kernel;
struct _cl_event;
// NOLINTEND

namespace CASTNN_NAMESPACE::cl {

using Platform = _cl_platform_id *;
using Device = _cl_device_id *;
using Context = _cl_context *;
using Queue = _cl_command_queue *;
using Buffer = _cl_mem *;
using Program = _cl_program *;
using Kernel = _cl_kernel *;
using Event = _cl_event *;

constexpr uint64_t typeCpu = 2, typeGpu = 4, typeAll = 0xFFFFFFFF;
constexpr uint64_t readWrite = 1, writeOnly = 2, readOnly = 4, copyFromHost = 32;
constexpr uint64_t queueOutOfOrder = 1, queueProfiling = 2;
constexpr uint64_t floatDenormals = 1, floatInfinityAndNan = 2, floatRoundsToNearest = 4,
                   floatFma = 32, floatRoundedDivision = 128;

/// What the `get...Info` functions can be asked.
enum Query : uint16_t {
  PlatformVersion = 0x0901,
  PlatformName = 0x0902,
  DeviceType = 0x1000,
  DeviceComputeUnits = 0x1002,
  DeviceMaxGroupSize = 0x1004,
  DeviceMaxItemSizes = 0x1005,
  DeviceClock = 0x100C,
  DeviceAddressBits = 0x100D,
  DeviceMaxAllocation = 0x1010,
  DeviceMaxParameterSize = 0x1017,
  DeviceFloatConfig = 0x101B,
  DeviceGlobalMemory = 0x101F,
  DeviceLocalMemoryType = 0x1022,
  DeviceLocalMemory = 0x1023,
  DeviceLittleEndian = 0x1026,
  DeviceAvailable = 0x1027,
  DeviceHasCompiler = 0x1028,
  DeviceName = 0x102B,
  DriverVersion = 0x102D,
  DeviceProfileName = 0x102E,
  DeviceVersion = 0x102F,
  DeviceExtensions = 0x1030,
  DevicePlatform = 0x1031,
  DeviceSharesHostMemory = 0x1035,
  DeviceLanguageVersion = 0x103D,
  ContextDevices = 0x1081,
  ContextPlatform = 0x1084,
  QueueContext = 0x1090,
  QueueDevice = 0x1091,
  QueueProperties = 0x1093,
  MemoryType = 0x1100,
  MemoryFlags = 0x1101,
  MemorySize = 0x1102,
  MemoryHostPointer = 0x1103,
  MemoryContext = 0x1106,
  MemoryParent = 0x1107,
  MemoryOffset = 0x1108,
  ProgramBinarySizes = 0x1165,
  ProgramBinaries = 0x1166,
  ProgramBuildLog = 0x1183,
  KernelMaxGroupSize = 0x11B0,
  KernelLocalMemory = 0x11B2,
  EventStart = 0x1282,
  EventEnd = 0x1283,
  DeviceHalfConfig = 0x1033,
  DeviceNvidiaMajor = 0x4000,
  DeviceNvidiaMinor = 0x4001,
};

// X(result, name without "cl", parameters). All of them are in OpenCL 1.0.
#define CASTNN_CL_FUNCTIONS(X)                                                                     \
  X(Error, GetPlatformIDs, (uint32_t, Platform *, uint32_t *))                                     \
  X(Error, GetPlatformInfo, (Platform, uint32_t, size_t, void *, size_t *))                        \
  X(Error, GetDeviceIDs, (Platform, uint64_t, uint32_t, Device *, uint32_t *))                     \
  X(Error, GetDeviceInfo, (Device, uint32_t, size_t, void *, size_t *))                            \
  X(Context, CreateContext, (const intptr_t *, uint32_t, const Device *, void *, void *, Error *)) \
  X(Error, GetContextInfo, (Context, uint32_t, size_t, void *, size_t *))                          \
  X(Error, RetainContext, (Context))                                                               \
  X(Error, ReleaseContext, (Context))                                                              \
  X(Queue, CreateCommandQueue, (Context, Device, uint64_t, Error *))                               \
  X(Error, GetCommandQueueInfo, (Queue, uint32_t, size_t, void *, size_t *))                       \
  X(Error, RetainCommandQueue, (Queue))                                                            \
  X(Error, ReleaseCommandQueue, (Queue))                                                           \
  X(Buffer, CreateBuffer, (Context, uint64_t, size_t, void *, Error *))                            \
  X(Error, GetMemObjectInfo, (Buffer, uint32_t, size_t, void *, size_t *))                         \
  X(Error, ReleaseMemObject, (Buffer))                                                             \
  X(Program, CreateProgramWithSource, (Context, uint32_t, const char **, const size_t *, Error *)) \
  X(Program, CreateProgramWithBinary,                                                              \
    (Context, uint32_t, const Device *, const size_t *, const unsigned char **, Error *, Error *)) \
  X(Error, BuildProgram, (Program, uint32_t, const Device *, const char *, void *, void *))        \
  X(Error, GetProgramInfo, (Program, uint32_t, size_t, void *, size_t *))                          \
  X(Error, GetProgramBuildInfo, (Program, Device, uint32_t, size_t, void *, size_t *))             \
  X(Error, ReleaseProgram, (Program))                                                              \
  X(Kernel, CreateKernel, (Program, const char *, Error *))                                        \
  X(Error, GetKernelWorkGroupInfo, (Kernel, Device, uint32_t, size_t, void *, size_t *))           \
  X(Error, SetKernelArg, (Kernel, uint32_t, size_t, const void *))                                 \
  X(Error, ReleaseKernel, (Kernel))                                                                \
  X(Error, EnqueueReadBuffer,                                                                      \
    (Queue, Buffer, uint32_t, size_t, size_t, void *, uint32_t, const Event *, Event *))           \
  X(Error, EnqueueWriteBuffer,                                                                     \
    (Queue, Buffer, uint32_t, size_t, size_t, const void *, uint32_t, const Event *, Event *))     \
  X(Error, EnqueueCopyBuffer,                                                                      \
    (Queue, Buffer, Buffer, size_t, size_t, size_t, uint32_t, const Event *, Event *))             \
  X(Error, EnqueueNDRangeKernel,                                                                   \
    (Queue, Kernel, uint32_t, const size_t *, const size_t *, const size_t *, uint32_t,            \
     const Event *, Event *))                                                                      \
  X(Error, WaitForEvents, (uint32_t, const Event *))                                               \
  X(Error, GetEventProfilingInfo, (Event, uint32_t, size_t, void *, size_t *))                     \
  X(Error, ReleaseEvent, (Event))                                                                  \
  X(Error, Flush, (Queue))                                                                         \
  X(Error, Finish, (Queue))

/// OpenCL's entry points. The library is never unloaded: drivers keep threads that outlive their
/// last context.
struct Library {
#define CASTNN_CL_MEMBER(Result, Name, Parameters) Result(CASTNN_CL_CALL *cl##Name) Parameters;
  CASTNN_CL_FUNCTIONS(CASTNN_CL_MEMBER)
#undef CASTNN_CL_MEMBER

  /// Loads the library that CASTNN_OPENCL_LIBRARY names, else the system's.
  castnn_status load(Message &error) {
    static constexpr const char *usualNames[] = {
#if defined(_WIN32)
        "OpenCL.dll",
#elif defined(__APPLE__)
        "/System/Library/Frameworks/OpenCL.framework/OpenCL",
#elif defined(__ANDROID__) && defined(__LP64__)
        "libOpenCL.so",
        "libGLES_mali.so",
        "libPVROCL.so",
        "/vendor/lib64/libOpenCL.so",
        "/vendor/lib64/egl/libGLES_mali.so",
#elif defined(__ANDROID__)
        "libOpenCL.so",
        "libGLES_mali.so",
        "libPVROCL.so",
        "/vendor/lib/libOpenCL.so",
        "/vendor/lib/egl/libGLES_mali.so",
#else
        "libOpenCL.so.1",
        "libOpenCL.so",
        "libmali.so",
#endif
    };
    const char *chosen = environmentVariable("CASTNN_OPENCL_LIBRARY");
    const char *const *names = chosen ? &chosen : usualNames;
    const size_t count = chosen ? 1 : sizeof usualNames / sizeof *usualNames;
    for (size_t i = 0; i < count; ++i)
      if (void *handle = open(names[i]))
        return findFunctions(handle, names[i], error);
    error << "no OpenCL library: " << names[0]
          << " cannot be loaded; install the device's driver, or set CASTNN_OPENCL_LIBRARY to "
             "its path";
    return CASTNN_NO_DEVICE;
  }

  /// Makes the calls that destructors need do nothing, for a driver that must not be entered again.
  void abandon() {
    clFinish = clReleaseCommandQueue = ignore;
    clReleaseContext = ignore;
    clReleaseMemObject = ignore;
    clReleaseProgram = ignore;
    clReleaseKernel = ignore;
  }

private:
  template <typename Object>
  static Error CASTNN_CL_CALL ignore(Object) {
    return 0;
  }

  castnn_status findFunctions(void *handle, const char *path, Message &error) {
    const char *missing = nullptr;
#define CASTNN_CL_FIND(Result, Name, Parameters) find(handle, "cl" #Name, &cl##Name, missing);
    CASTNN_CL_FUNCTIONS(CASTNN_CL_FIND)
#undef CASTNN_CL_FIND
    if (!missing)
      return CASTNN_OK;
    error << path << " is not an OpenCL library: it has no " << missing;
    return CASTNN_NO_DEVICE;
  }

  static void *open(const char *name) {
#ifdef _WIN32
    // LoadLibrary would also search the working directory, where anyone may have left a file.
    constexpr DWORD ownFolder = 0x100, programAndSystemFolders = 0x1000;
    if (!strpbrk(name, "/\\"))
      return LoadLibraryExA(name, nullptr, programAndSystemFolders);
    char path[4 * MAX_PATH];
    const DWORD length = GetFullPathNameA(name, sizeof path, path, nullptr);
    return length && length < sizeof path
               ? LoadLibraryExA(path, nullptr, ownFolder | programAndSystemFolders)
               : nullptr;
#else
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
#endif
  }

  CASTNN_NOINLINE static void find(void *handle, const char *name, void *function,
                                   const char *&missing) {
#ifdef _WIN32
    const FARPROC address = GetProcAddress(static_cast<HMODULE>(handle), name);
#else
    const void *address = dlsym(handle, name);
#endif
    memcpy(function, &address, sizeof address);
    if (!address && !missing)
      missing = name;
  }
};

} // namespace CASTNN_NAMESPACE::cl
