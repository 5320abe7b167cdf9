// Turns OpenCL's error codes into statuses and messages.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_api.h"
#include "castnn_message.h"

#include <string.h>

namespace CASTNN_NAMESPACE::cl {

using Error = int32_t;

constexpr Error deviceNotFound = -1, allocationFailure = -4, outOfResources = -5,
                outOfHostMemory = -6, commandFailed = -14, invalidGroupSize = -54,
                invalidItemSize = -55, noPlatform = -1001;

/// Appends, for example, "CL_OUT_OF_RESOURCES (-5)".
inline Message &printError(Message &message, Error error) {
  // From -1 down to -19, and then from -30 down to -64.
  static constexpr char names[] =
      "DEVICE_NOT_FOUND\0DEVICE_NOT_AVAILABLE\0COMPILER_NOT_AVAILABLE\0"
      "MEM_OBJECT_ALLOCATION_FAILURE\0OUT_OF_RESOURCES\0OUT_OF_HOST_MEMORY\0"
      "PROFILING_INFO_NOT_AVAILABLE\0MEM_COPY_OVERLAP\0IMAGE_FORMAT_MISMATCH\0"
      "IMAGE_FORMAT_NOT_SUPPORTED\0BUILD_PROGRAM_FAILURE\0MAP_FAILURE\0"
      "MISALIGNED_SUB_BUFFER_OFFSET\0EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST\0"
      "COMPILE_PROGRAM_FAILURE\0LINKER_NOT_AVAILABLE\0LINK_PROGRAM_FAILURE\0"
      "DEVICE_PARTITION_FAILED\0KERNEL_ARG_INFO_NOT_AVAILABLE\0"
      "INVALID_VALUE\0INVALID_DEVICE_TYPE\0INVALID_PLATFORM\0INVALID_DEVICE\0INVALID_CONTEXT\0"
      "INVALID_QUEUE_PROPERTIES\0INVALID_COMMAND_QUEUE\0INVALID_HOST_PTR\0INVALID_MEM_OBJECT\0"
      "INVALID_IMAGE_FORMAT_DESCRIPTOR\0INVALID_IMAGE_SIZE\0INVALID_SAMPLER\0INVALID_BINARY\0"
      "INVALID_BUILD_OPTIONS\0INVALID_PROGRAM\0INVALID_PROGRAM_EXECUTABLE\0INVALID_KERNEL_NAME\0"
      "INVALID_KERNEL_DEFINITION\0INVALID_KERNEL\0INVALID_ARG_INDEX\0INVALID_ARG_VALUE\0"
      "INVALID_ARG_SIZE\0INVALID_KERNEL_ARGS\0INVALID_WORK_DIMENSION\0INVALID_WORK_GROUP_SIZE\0"
      "INVALID_WORK_ITEM_SIZE\0INVALID_GLOBAL_OFFSET\0INVALID_EVENT_WAIT_LIST\0INVALID_EVENT\0"
      "INVALID_OPERATION\0INVALID_GL_OBJECT\0INVALID_BUFFER_SIZE\0INVALID_MIP_LEVEL\0"
      "INVALID_GLOBAL_WORK_SIZE\0INVALID_PROPERTY";
  if (error == noPlatform)
    return message << "CL_PLATFORM_NOT_FOUND_KHR (" << error << ")";
  if (error >= 0 || error < -64 || (error < -19 && error > -30))
    return message << "error " << error;
  const char *name = names;
  for (int skip = error >= -19 ? -error - 1 : -error - 11; skip > 0; --skip)
    name += strlen(name) + 1;
  return message << "CL_" << name << " (" << error << ")";
}

inline castnn_status outOfMemory(Message &error) {
  error << "out of memory on the host";
  return CASTNN_OUT_OF_MEMORY;
}

/// The status for the result of an OpenCL call. A failure is described in `error`.
CASTNN_NOINLINE inline castnn_status check(Error result, const char *function, Message &error) {
  if (result == 0)
    return CASTNN_OK;
  printError(error << function << " failed with ", result);
  return result == allocationFailure || result == outOfHostMemory ? CASTNN_OUT_OF_MEMORY
                                                                  : CASTNN_DEVICE_ERROR;
}

} // namespace CASTNN_NAMESPACE::cl
