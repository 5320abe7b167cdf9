// Runs relu(x * weights + bias) on buffers of the program's own OpenCL context, with no copy.
#include "dense.h"

#define CL_TARGET_OPENCL_VERSION 110
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { Batch = 3, M = 128, K = 256, N = 512 };
static float x[Batch][M][K], weights[Batch][K][N], bias[N], y[Batch][M][N];

static void check(cl_int status, const char *what) {
  if (status != CL_SUCCESS) {
    fprintf(stderr, "cannot %s: OpenCL error %d\n", what, status);
    exit(1);
  }
}

static cl_mem uploadRandom(cl_context context, void *host, size_t bytes) {
  for (size_t i = 0; i < bytes / sizeof(float); ++i)
    ((float *)host)[i] = (float)rand() / (float)RAND_MAX - 0.5f;
  cl_int status;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, host, &status);
  check(status, "create a buffer");
  return buffer;
}

static double largestError(void) {
  double largest = 0;
  for (int row = 0; row < Batch * M; ++row)
    for (int n = 0; n < N; ++n) {
      double sum = bias[n];
      for (int k = 0; k < K; ++k)
        sum += (double)x[row / M][row % M][k] * weights[row / M][k][n];
      double error = fabs(y[row / M][row % M][n] - fmax(sum, 0));
      largest = error > largest || isnan(error) ? error : largest;
    }
  return largest;
}

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "create a context");
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "create a queue");

  castnn_opencl_tensor inputs[] = {
      {uploadRandom(context, x, sizeof x), CASTNN_FLOAT32, 3, {Batch, M, K}},
      {uploadRandom(context, weights, sizeof weights), CASTNN_FLOAT32, 3, {Batch, K, N}},
      {uploadRandom(context, bias, sizeof bias), CASTNN_FLOAT32, 3, {1, 1, N}}};
  castnn_opencl_tensor output = {.buffer = uploadRandom(context, y, sizeof y)};

  castnn_options options = CASTNN_OPTIONS_INIT;
  options.opencl_context = context;
  options.opencl_queue = queue;
  dense_session *session;
  if (dense_create(&options, &session) != CASTNN_OK ||
      dense_run_opencl(session, inputs, 3, &output, 1) != CASTNN_OK) {
    fprintf(stderr, "%s\n", dense_error(session));
    dense_destroy(session);
    return 1;
  }

  check(clEnqueueReadBuffer(queue, output.buffer, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL), "read");
  printf("The largest error is %.1e.\n", largestError());

  dense_destroy(session);
  for (int i = 0; i < 3; ++i)
    clReleaseMemObject(inputs[i].buffer);
  clReleaseMemObject(output.buffer);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  return 0;
}
