// An OpenCL 1.1 library that forwards to the system's, but reports and enforces the limits of
// another device, counts live objects, and can fail any one call. It has no later entry points.
#include "test/unit/targets/opencl/double/DoubleControl.h"

#define CL_TARGET_OPENCL_VERSION 110
#include <CL/cl.h>

#include <array>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <set>

namespace {

constexpr uint64_t correctlyRoundedDivision = 128; // From OpenCL 1.2.

struct State : DoubleControl {
  State() {
    if (const char *key = getenv("CASTNN_DOUBLE_DEVICE"))
      device = knownDevice(key);
  }
  void *system = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  std::map<cl_program, std::string> sources;
  std::set<cl_program> unbuildable;
  std::set<cl_event> failedEvents;
};

State &state() {
  static State &instance = *new State; // Never destroyed: sessions may outlive `main`.
  return instance;
}

#define REAL(function) reinterpret_cast<decltype(&function)>(dlsym(state().system, #function))

/// Counts a call, and gives its error if it is the one to fail.
cl_int injected(const char *function) {
  if (++state().calls != state().failingCall)
    return CL_SUCCESS;
  state().failedFunction = function;
  return state().injectedError;
}

cl_int violation(const std::string &what, cl_int error) {
  state().violations.push_back(what);
  return error;
}

bool exceeds(uint64_t value, uint64_t limit) { return limit && value > limit; }

cl_int answer(const void *data, size_t bytes, size_t capacity, void *value, size_t *needed) {
  if (value && capacity < bytes)
    return violation("a value was read into too small a variable", CL_INVALID_VALUE);
  if (value)
    memcpy(value, data, bytes);
  if (needed)
    *needed = bytes;
  return CL_SUCCESS;
}

template <typename Create>
auto createObject(const char *function, cl_int *error, Create create) -> decltype(create()) {
  if (const cl_int failure = injected(function)) {
    if (error)
      *error = failure;
    return nullptr;
  }
  auto object = create();
  state().liveObjects += object != nullptr;
  return object;
}

template <typename T>
T groupInfo(cl_kernel kernel, cl_kernel_work_group_info query) {
  T value{};
  REAL(clGetKernelWorkGroupInfo)(kernel, nullptr, query, sizeof value, &value, nullptr);
  return value;
}

cl_int checkLaunch(cl_kernel kernel, cl_uint dimensions, const size_t *items, const size_t *group) {
  const PretendedDevice &device = state().device;
  if (dimensions != 1 || !group)
    return violation("the double knows only one dimension and given groups", CL_INVALID_VALUE);
  if (*items == 0 || *items % *group != 0)
    return violation("the range is empty or no multiple of the group", CL_INVALID_WORK_GROUP_SIZE);
  if (exceeds(*group, device.maxItemSize))
    return violation("too many work-items in a dimension", CL_INVALID_WORK_ITEM_SIZE);
  if (exceeds(*group, device.maxGroupSize) || exceeds(*group, device.kernelGroupSize))
    return violation("too large a work-group", CL_INVALID_WORK_GROUP_SIZE);
  // A program for sm_90a may have more than the device reports.
  if (device.failedTarget != "sm_90" &&
      exceeds(groupInfo<cl_ulong>(kernel, CL_KERNEL_LOCAL_MEM_SIZE) + device.reservedLocalBytes,
              device.localBytes))
    return violation("too much local memory", CL_OUT_OF_RESOURCES);
  cl_uint parameters = 0;
  REAL(clGetKernelInfo)(kernel, CL_KERNEL_NUM_ARGS, sizeof parameters, &parameters, nullptr);
  if (exceeds(parameters * sizeof(cl_mem), device.maxParameterBytes))
    return violation("too many parameters", CL_OUT_OF_RESOURCES);
  return CL_SUCCESS;
}

/// Counts the event of a command, if the caller asked for one. Gives `error`.
cl_int track(cl_int error, const cl_event *event, bool fails) {
  if (error || !event)
    return error;
  ++state().liveObjects;
  if (fails)
    state().failedEvents.insert(*event);
  else // It may have the address of an earlier one.
    state().failedEvents.erase(*event);
  return error;
}

/// Stands in for a command that does nothing.
cl_int skip(cl_command_queue queue, cl_event *event) {
  return event ? REAL(clEnqueueMarker)(queue, event) : CL_SUCCESS;
}

template <typename Enqueue>
cl_int transfer(cl_command_queue queue, cl_event *event, Enqueue enqueue) {
  const bool aborts = ++state().transfers == state().abortedTransfer;
  return track(aborts ? skip(queue, event) : enqueue(), event, aborts);
}

void spoilEstimates(std::string &source, const std::string &factor) {
  const std::string start = "const float estimate = ";
  size_t at = source.find(start);
  if (at == std::string::npos)
    abort(); // The tests that count on poor estimates would pass without them.
  for (; at != std::string::npos; at = source.find(start, at + 1))
    source.insert(at + start.size(), factor + " * ");
}

} // namespace

#define FAIL_IF_INJECTED()                                                                         \
  if (const cl_int failure = injected(__func__))                                                   \
  return failure

#define FORWARD(function, parameters, arguments)                                                   \
  cl_int function parameters {                                                                     \
    FAIL_IF_INJECTED();                                                                            \
    return REAL(function) arguments;                                                               \
  }
#define FORWARD_QUERY(function, Object)                                                            \
  FORWARD(function, (Object object, cl_uint query, size_t capacity, void *value, size_t *needed),  \
          (object, query, capacity, value, needed))
#define RETAIN(function, Object)                                                                   \
  cl_int function(Object object) {                                                                 \
    FAIL_IF_INJECTED();                                                                            \
    ++state().liveObjects;                                                                         \
    return REAL(function)(object);                                                                 \
  }
// A release may report a failure, but still releases: its caller could do nothing about a leak.
#define RELEASE(function, Object)                                                                  \
  cl_int function(Object object) {                                                                 \
    --state().liveObjects;                                                                         \
    if (REAL(function)(object) != CL_SUCCESS)                                                      \
      violation(#function " of something that is not alive", 0);                                   \
    return injected(#function);                                                                    \
  }

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

DoubleControl *castnn_double_control() { return &state(); }

FORWARD_QUERY(clGetPlatformInfo, cl_platform_id)
FORWARD_QUERY(clGetContextInfo, cl_context)
FORWARD_QUERY(clGetCommandQueueInfo, cl_command_queue)
FORWARD_QUERY(clGetMemObjectInfo, cl_mem)
FORWARD_QUERY(clGetEventProfilingInfo, cl_event)
FORWARD(clGetDeviceIDs,
        (cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id *devices,
         cl_uint *count),
        (platform, type, capacity, devices, count))
FORWARD(clFlush, (cl_command_queue queue), (queue))
FORWARD(clFinish, (cl_command_queue queue), (queue))
RETAIN(clRetainContext, cl_context)
RETAIN(clRetainCommandQueue, cl_command_queue)
RELEASE(clReleaseContext, cl_context)
RELEASE(clReleaseCommandQueue, cl_command_queue)
RELEASE(clReleaseMemObject, cl_mem)
RELEASE(clReleaseProgram, cl_program)
RELEASE(clReleaseKernel, cl_kernel)
RELEASE(clReleaseEvent, cl_event)

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
  FAIL_IF_INJECTED();
  return state().device.hasNoPlatform ? -1001 : REAL(clGetPlatformIDs)(capacity, platforms, count);
}

cl_int clGetDeviceInfo(cl_device_id id, cl_device_info query, size_t capacity, void *value,
                       size_t *needed) {
  FAIL_IF_INJECTED();
  const PretendedDevice &device = state().device;
  if (device.version.starts_with("OpenCL 1.0") && query >= CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF)
    return violation("a query that OpenCL 1.0 does not know", CL_INVALID_VALUE);
  const std::map<cl_device_info, std::string> texts = {
      {CL_DEVICE_NAME, device.name},
      {CL_DEVICE_VERSION, device.version},
      {CL_DEVICE_OPENCL_C_VERSION, device.languageVersion},
      {CL_DRIVER_VERSION, device.driverVersion},
      {CL_DEVICE_PROFILE, device.profile},
      {CL_DEVICE_EXTENSIONS,
       device.lacksDoubles ? "cl_khr_byte_addressable_store" : device.extensions}};
  if (const auto text = texts.find(query); text != texts.end() && !text->second.empty())
    return answer(text->second.c_str(), text->second.size() + 1, capacity, value, needed);
  static_assert(sizeof(size_t) == sizeof(uint64_t));
  const std::map<cl_device_info, uint64_t> sizes = {
      {CL_DEVICE_MAX_WORK_GROUP_SIZE, device.maxGroupSize},
      {CL_DEVICE_LOCAL_MEM_SIZE, device.localBytes},
      {CL_DEVICE_MAX_MEM_ALLOC_SIZE, device.maxBufferBytes},
      {CL_DEVICE_MAX_PARAMETER_SIZE, device.maxParameterBytes},
      {CL_DEVICE_GLOBAL_MEM_SIZE, device.globalBytes}};
  if (const auto size = sizes.find(query); size != sizes.end() && size->second)
    return answer(&size->second, sizeof size->second, capacity, value, needed);
  constexpr cl_device_info nvidiaMajor = 0x4000, nvidiaMinor = 0x4001;
  if (device.nvidiaMajor && (query == nvidiaMajor || query == nvidiaMinor)) {
    const uint32_t number = query == nvidiaMajor ? device.nvidiaMajor : 0;
    return answer(&number, sizeof number, capacity, value, needed);
  }
  const size_t itemSizes[] = {device.maxItemSize, 1, 1};
  if (query == CL_DEVICE_MAX_WORK_ITEM_SIZES && device.maxItemSize)
    return answer(itemSizes, sizeof itemSizes, capacity, value, needed);
  const cl_int error = REAL(clGetDeviceInfo)(id, query, capacity, value, needed);
  if (query == CL_DEVICE_SINGLE_FP_CONFIG && value)
    *static_cast<cl_device_fp_config *>(value) &= ~device.missingFloatFeatures;
  if (query == CL_DEVICE_COMPILER_AVAILABLE && value && device.lacksCompiler)
    *static_cast<cl_bool *>(value) = CL_FALSE;
  return error;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *user,
                           cl_int *error) {
  return createObject(__func__, error, [&] {
    return REAL(clCreateContext)(properties, count, devices, notify, user, error);
  });
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *error) {
  return createObject(__func__, error, [&] {
    return REAL(clCreateCommandQueue)(context, device, properties, error);
  });
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *data,
                      cl_int *error) {
  ++state().buffers;
  if (exceeds(bytes, state().device.maxBufferBytes)) // Accepted, as on Mali and Adreno.
    violation("a buffer above the largest allocation", 0);
  return createObject(__func__, error,
                      [&] { return REAL(clCreateBuffer)(context, flags, bytes, data, error); });
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **pieces,
                                     const size_t *lengths, cl_int *error) {
  std::string source;
  for (cl_uint i = 0; i < count; ++i)
    source += pieces[i];
  if (!state().device.estimateFactor.empty())
    spoilEstimates(source, state().device.estimateFactor);
  const char *text = source.c_str();
  cl_program program = createObject(__func__, error, [&] {
    return REAL(clCreateProgramWithSource)(context, 1, &text, nullptr, error);
  });
  state().sources[program] = source;
  return program;
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *bytes, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *error) {
  const std::string_view binary(reinterpret_cast<const char *>(binaries[0]), bytes[0]);
  cl_program program = createObject(__func__, error, [&] {
    if (const char *text = binary.data(); binary.starts_with("// .target sm_90a\n"))
      return REAL(clCreateProgramWithSource)(context, 1, &text, bytes, error);
    return REAL(clCreateProgramWithBinary)(context, count, devices, bytes, binaries, statuses,
                                           error);
  });
  state().sources.erase(program);
  return program;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                      const char *options, void (*notify)(cl_program, void *), void *user) {
  state().unbuildable.erase(program);
  FAIL_IF_INJECTED();
  const PretendedDevice &device = state().device;
  if (strstr(options, "-cl-std=CL2") || strstr(options, "-cl-std=CL3"))
    return violation("a language that the device lacks", CL_INVALID_BUILD_OPTIONS);
  if (strstr(options, "-cl-fp32-correctly-rounded") &&
      device.missingFloatFeatures & correctlyRoundedDivision)
    return CL_INVALID_BUILD_OPTIONS;
  const auto source = state().sources.find(program);
  if (source == state().sources.end()) {
    if (device.rejectsBinaries)
      return CL_INVALID_BINARY;
    ++state().binaryBuilds;
  } else if (exceeds(source->second.size(), device.maxProgramBytes) ||
             (!device.unbuildableText.empty() &&
              source->second.find(device.unbuildableText) != std::string::npos)) {
    state().unbuildable.insert(program);
    return CL_BUILD_PROGRAM_FAILURE;
  } else {
    ++state().sourceBuilds;
  }
  return REAL(clBuildProgram)(program, count, devices, options, notify, user);
}

cl_int clGetProgramInfo(cl_program program, cl_program_info query, size_t capacity, void *value,
                        size_t *needed) {
  FAIL_IF_INJECTED();
  const std::string &target = state().device.failedTarget;
  if (target.empty() || !state().unbuildable.contains(program))
    return REAL(clGetProgramInfo)(program, query, capacity, value, needed);
  const std::string ptx = "// .target " + target + "\n" + state().sources[program];
  const size_t bytes = ptx.size();
  if (query == CL_PROGRAM_BINARY_SIZES)
    return answer(&bytes, sizeof bytes, capacity, value, needed);
  ptx.copy(*static_cast<char **>(value), bytes);
  return CL_SUCCESS;
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info query,
                             size_t capacity, void *value, size_t *needed) {
  FAIL_IF_INJECTED();
  constexpr char log[] = "the pretended compiler gave up";
  if (query == CL_PROGRAM_BUILD_LOG && state().unbuildable.contains(program))
    return answer(log, sizeof log, capacity, value, needed);
  return REAL(clGetProgramBuildInfo)(program, device, query, capacity, value, needed);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *error) {
  return createObject(__func__, error, [&] { return REAL(clCreateKernel)(program, name, error); });
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info query, size_t capacity, void *value,
                                size_t *needed) {
  FAIL_IF_INJECTED();
  const size_t limit = state().device.kernelGroupSize;
  if (query == CL_KERNEL_WORK_GROUP_SIZE && limit)
    return answer(&limit, sizeof limit, capacity, value, needed);
  return REAL(clGetKernelWorkGroupInfo)(kernel, device, query, capacity, value, needed);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
  FAIL_IF_INJECTED();
  ++state().argumentsSet;
  return REAL(clSetKernelArg)(kernel, index, bytes, value);
}

#define TRANSFER(function, Pointer)                                                                \
  cl_int function(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,          \
                  size_t bytes, Pointer data, cl_uint count, const cl_event *after,                \
                  cl_event *event) {                                                               \
    FAIL_IF_INJECTED();                                                                            \
    return transfer(queue, event, [&] {                                                            \
      return REAL(function)(queue, buffer, blocking, offset, bytes, data, count, after, event);    \
    });                                                                                            \
  }
TRANSFER(clEnqueueReadBuffer, void *)
TRANSFER(clEnqueueWriteBuffer, const void *)

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t fromOffset,
                           size_t toOffset, size_t bytes, cl_uint count, const cl_event *after,
                           cl_event *event) {
  FAIL_IF_INJECTED();
  return transfer(queue, event, [&] {
    return REAL(clEnqueueCopyBuffer)(queue, from, to, fromOffset, toOffset, bytes, count, after,
                                     event);
  });
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *offsets, const size_t *items, const size_t *group,
                              cl_uint count, const cl_event *after, cl_event *event) {
  FAIL_IF_INJECTED();
  if (const cl_int error = checkLaunch(kernel, dimensions, items, group))
    return error;
  const bool refused =
      state().device.isExhausted || exceeds(*group, state().device.launchableGroupSize);
  if (refused && !(state().device.refusesLate && event))
    return CL_OUT_OF_RESOURCES;
  const bool aborts = ++state().launches == state().abortedLaunch;
  if (refused || (aborts && !state().abortsAfterWriting))
    return track(skip(queue, event), event, /*fails=*/true);
  std::array<char, 256> name{};
  REAL(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
  state().launched.emplace_back(name.data());
  return track(REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offsets, items, group, count,
                                            after, event),
               event, aborts);
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
  const bool failed = state().failedEvents.contains(*events);
  const cl_int error = REAL(clWaitForEvents)(count, events);
  FAIL_IF_INJECTED();
  return failed ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : error;
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
