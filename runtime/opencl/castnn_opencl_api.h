/* The type that bundles with an OpenCL target add to the C API.
 * SPDX-License-Identifier: MIT-0 */
#ifndef CASTNN_OPENCL_API_1
#define CASTNN_OPENCL_API_1

/* NOLINTBEGIN: this is C. */
#include <stdint.h>

/* What cl_mem, cl_context and cl_command_queue point to. */
struct _cl_mem;
struct _cl_context;
struct _cl_command_queue;

/* A dense, row-major tensor at the start of an OpenCL buffer. */
typedef struct castnn_opencl_tensor {
  struct _cl_mem *buffer;
  int32_t dtype, rank;
  int64_t dims[8];
} castnn_opencl_tensor;
/* NOLINTEND */

#endif
