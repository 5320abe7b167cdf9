/* The types that all castnn bundles share. Each bundle's header holds a copy; later releases only
 * append to them, so headers of different releases go into one file.
 * SPDX-License-Identifier: MIT-0 */
#ifndef CASTNN_API_1
#define CASTNN_API_1

/* NOLINTBEGIN: this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t castnn_status;
enum {
  CASTNN_OK = 0,
  CASTNN_INVALID_ARGUMENT = 1,    /* a null pointer, a wrong count or option, overlapping buffers */
  CASTNN_OUT_OF_MEMORY = 2,       /* on the host or on the device */
  CASTNN_UNSUPPORTED_CPU = 3,     /* the CPU lacks instructions that the kernels use */
  CASTNN_TYPE_MISMATCH = 4,       /* an input has another element type */
  CASTNN_SHAPE_MISMATCH = 5,      /* a shape is not compiled for, or does not suit the model */
  CASTNN_BUFFER_TOO_SMALL = 6,    /* an input, an output or the workspace */
  CASTNN_THREAD_ERROR = 7,        /* a thread could not be started */
  CASTNN_BAD_WEIGHTS = 8,         /* the weights are missing, damaged or another bundle's */
  CASTNN_INDEX_OUT_OF_RANGE = 9,  /* the data led to an index outside a tensor */
  CASTNN_BOUND_EXCEEDED = 10,     /* a size or a trip count passed its compiled bound */
  CASTNN_INVALID_VALUE = 11,      /* the data is otherwise invalid for an operator */
  CASTNN_NO_DEVICE = 12,          /* no OpenCL library, platform or matching device */
  CASTNN_UNSUPPORTED_DEVICE = 13, /* the device lacks a version, a feature or the memory */
  CASTNN_DEVICE_ERROR = 14        /* an OpenCL call or a kernel's build failed */
};

/* Element types, numbered as in ONNX's TensorProto.DataType. */
enum {
  CASTNN_FLOAT32 = 1,
  CASTNN_UINT8 = 2,
  CASTNN_INT8 = 3,
  CASTNN_UINT16 = 4,
  CASTNN_INT16 = 5,
  CASTNN_INT32 = 6,
  CASTNN_INT64 = 7,
  CASTNN_BOOL = 9,
  CASTNN_FLOAT16 = 10,
  CASTNN_FLOAT64 = 11,
  CASTNN_UINT32 = 12,
  CASTNN_UINT64 = 13,
  CASTNN_BFLOAT16 = 16
};

typedef struct castnn_tensor {
  void *data;   /* dense, row-major, as in ONNX's raw_data; element alignment is enough */
  size_t bytes; /* capacity of data */
  int32_t dtype, rank;
  int64_t dims[8];
} castnn_tensor;

/* Must call task(context, i) once for each i below count, and return when all have returned. The
 * calls may come in any order and from any threads, or one after another. */
typedef void castnn_parallel_for(void *user, int32_t count, void (*task)(void *context, int32_t i),
                                 void *context);

/* One launch of a kernel. An entry of the manifest's "kernels" may take several. */
typedef struct castnn_profile_event {
  int32_t variant;  /* index into castnn_model_info.variants */
  int32_t kernel;   /* index into that variant's "kernels" in the manifest */
  const char *name; /* that entry's name */
  int64_t start_ns; /* on a monotonic clock, the host's or the device's */
  int64_t duration_ns;
} castnn_profile_event;

/* Start from CASTNN_OPTIONS_INIT. A zero field means the default. */
typedef struct castnn_options {
  size_t size;     /* of this struct */
  int32_t threads; /* default: CASTNN_NUM_THREADS, else the cores that the process may use */

  /* Memory, of any alignment, that the session uses instead of the heap until it is destroyed. */
  void *workspace;
  size_t workspace_bytes;

  /* Runs the work on the caller's threads; count is at most `threads`. */
  castnn_parallel_for *parallel_for;
  void *parallel_for_user;

  /* For a bundle with external weights: the file to map, or its contents, aligned to 64 bytes
   * and valid until the session is destroyed. */
  const char *weights_path;
  const void *weights;
  size_t weights_bytes;

  const char *opencl_device; /* default: CASTNN_OPENCL_DEVICE, else the best GPU, else any */
  void *opencl_context;      /* the caller's cl_context */
  void *opencl_queue;        /* the caller's in-order cl_command_queue */
  const char *opencl_cache;  /* folder for built programs; "" turns the cache off */

  /* In a bundle with several targets, the one to use. Default: the first that works. */
  const char *target;

  /* Called on the running thread for each launch. */
  void (*profile)(void *user, const castnn_profile_event *event);
  void *profile_user;

  /* Unless 0, create trusts the weights, and does not read them all to check their sum. */
  int32_t skip_weights_check;
  int32_t reserved;

  /* For a model that draws random numbers. Each run draws anew, and sessions with one seed draw the
   * same values, on any target and with any number of threads. */
  uint64_t seed;
} castnn_options;

#define CASTNN_OPTIONS_INIT                                                                        \
  {sizeof(castnn_options), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}

typedef struct castnn_tensor_info {
  const char *name;
  size_t max_bytes;
  int32_t dtype, rank;
  int64_t dims[8];        /* upper bounds where a size varies */
  int32_t data_dependent; /* an output whose sizes are known only after a run */
  int32_t state_output;   /* for an input, the output that may be the same buffer; else -1 */
} castnn_tensor_info;

/* The model as compiled for one target and one set of input shapes. */
typedef struct castnn_variant_info {
  const char *target;
  const castnn_tensor_info *inputs, *outputs;
  uint64_t arena_bytes;
} castnn_variant_info;

/* With several variants, target is the first, and the sizes are the largest. */
typedef struct castnn_model_info {
  const char *name;
  const char *target;
  size_t input_count, output_count, variant_count;
  const castnn_tensor_info *inputs, *outputs;
  const castnn_variant_info *variants;
  uint64_t arena_bytes, weight_bytes;
} castnn_model_info;

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif

#ifndef CASTNN_API_2
#define CASTNN_API_2

/* The sizes that one axis of an input may have: the multiples of step from low to high. */
/* NOLINTNEXTLINE: this is C. */
typedef struct castnn_range {
  int64_t low, high, step;
  int64_t symbol; /* axes with one symbol have one size in a run; -1 if the size is fixed */
} castnn_range;

/* NOLINTBEGIN: this is C. */
enum { CASTNN_STRING = 8 };

/* Any bytes, usually UTF-8, and an element of a tensor of CASTNN_STRING. Those that the bundle
 * gives of its own are followed by a 0; yours need not be. */
typedef struct castnn_string {
  const char *data;
  size_t size;
} castnn_string;

typedef struct castnn_key_value {
  castnn_string key, value;
} castnn_key_value;

/* What the ONNX file says about the model. A text that it lacks is empty. */
typedef struct castnn_model_metadata {
  castnn_string producer_name, graph_name, graph_description, description, domain;
  int64_t version;
  size_t property_count;
  const castnn_key_value *properties; /* its metadata_props, sorted by key */
} castnn_model_metadata;
/* NOLINTEND */

#endif
