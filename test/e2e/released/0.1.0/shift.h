/* Written by castnn, which will overwrite any change. */
/* shift: a neural network, compiled ahead of time.
 *
 * Inputs
 *   "x": float32 [32]
 * Outputs
 *   "y": float32 [32]
 * Target
 *   generic
 * Weights
 *   128 bytes, inside the library. With MSVC or CASTNN_EXTERNAL_WEIGHTS they are external.
 *   External weights are in shift_weights.bin: put it beside the library or the program,
 *   set CASTNN_WEIGHTS_DIR to its folder, or give its path or contents in the options.
 *
 * Use
 *   shift_session *session;
 *   if (shift_create(NULL, &session) != CASTNN_OK ||
 *       shift_run(session, x, y) != CASTNN_OK)
 *     fprintf(stderr, "%s\n", shift_error(session));
 *   shift_destroy(session);
 *
 * Build, where DIR is this folder
 *   With the library:  cc app.c -I DIR DIR/libshift.a -lm -lpthread -ldl
 *   With CMake:        add_subdirectory(DIR), and link to castnn::shift
 *   From the sources:  compile each .cpp file as C++17, with -O2 -ffp-contract=off -I DIR
 *
 * A session serves one call at a time. Sessions share only the read-only weights, so any number
 * run side by side. On a CPU a run allocates nothing, and its results do not depend on the number
 * of threads. The library never prints, exits, aborts or throws.
 *
 * This bundle may be shipped under any licence, with no notice. */
#ifndef CASTNN_BUNDLE_shift_H
#define CASTNN_BUNDLE_shift_H

/* The types that all castnn bundles share. Each bundle's header holds a copy; later releases only
 * append to them, so headers of different releases go into one file.
 * SPDX-License-Identifier: MIT-0 */
#ifndef CASTNN_API_1
#define CASTNN_API_1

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
  CASTNN_SHAPE_MISMATCH = 5,      /* the inputs' shapes are not among the compiled ones */
  CASTNN_BUFFER_TOO_SMALL = 6,    /* an input, an output or the workspace */
  CASTNN_THREAD_ERROR = 7,        /* a thread could not be started */
  CASTNN_BAD_WEIGHTS = 8,         /* the weights are missing, short or another bundle's */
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
} castnn_options;

#define CASTNN_OPTIONS_INIT {sizeof(castnn_options), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}

typedef struct castnn_tensor_info {
  const char *name;
  size_t max_bytes;
  int32_t dtype, rank;
  int64_t dims[8];        /* upper bounds where data_dependent is set */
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

#endif

#ifndef CASTNN_EXPORT
#if defined(_WIN32) && defined(CASTNN_BUILD_DLL)
#define CASTNN_EXPORT __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CASTNN_EXPORT __attribute__((visibility("default")))
#else
#define CASTNN_EXPORT
#endif
#endif

/* The largest size of each input and output. */
#define SHIFT_INPUT_X_ELEMENTS 32
#define SHIFT_INPUT_X_BYTES 128
#define SHIFT_OUTPUT_Y_ELEMENTS 32
#define SHIFT_OUTPUT_Y_BYTES 128

/* The workspace that one thread needs. */
#define SHIFT_WORKSPACE_BYTES 2176

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shift_session shift_session;

/* Names, types, shapes and sizes, as in shift.json. */
CASTNN_EXPORT const castnn_model_info *shift_info(void);

/* The size of the workspace that a session with these options, or NULL, would take from the
 * caller. 0 if the options are invalid. */
CASTNN_EXPORT size_t shift_workspace_bytes(const castnn_options *options);

/* options may be NULL. On failure *session still holds the message and must be destroyed; it is
 * NULL only if there was no memory for it. */
CASTNN_EXPORT castnn_status shift_create(const castnn_options *options, shift_session **session);

/* Runs the model on dense, row-major buffers of the sizes above, aligned as their elements are.
 * No output may overlap another buffer, except that a state may be its own input. */
CASTNN_EXPORT castnn_status shift_run(
    shift_session *session,
    const float *x,
    float *y);

/* Checks the counts, each input's type, shape and size, and each output's capacity, and then runs
 * the model. Sets each output's dtype, rank and dims. A failed run leaves the session usable. */
CASTNN_EXPORT castnn_status shift_run_tensors(
    shift_session *session, const castnn_tensor *inputs, size_t input_count,
    castnn_tensor *outputs, size_t output_count);

/* Why the last call on the session failed, or "". Valid until the next call. Accepts NULL. */
CASTNN_EXPORT const char *shift_error(const shift_session *session);

/* The target that the session runs on, and a line for each one that it passed over, with why. */
CASTNN_EXPORT const char *shift_target(const shift_session *session);
CASTNN_EXPORT const char *shift_passed_over(const shift_session *session);

/* Stops the session's threads and frees its memory. Accepts NULL. */
CASTNN_EXPORT void shift_destroy(shift_session *session);

#ifdef __cplusplus
}
#endif

#endif
