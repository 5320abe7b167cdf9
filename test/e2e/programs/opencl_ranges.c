/* Runs `net` in one session on OpenCL buffers that are no larger than their tensors.
 * Each argument is a file with one run's inputs. Each is, in int64, its type, rank, eight sizes and
 * bytes, and then its data. The outputs are appended to the file in the same form. */
#include "net.h"

#define CL_TARGET_OPENCL_VERSION 110
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MostTensors = 64 };

typedef struct {
  int64_t dtype, rank, dims[8], bytes;
} Header;

static net_session *session;

static void require(int holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "cannot %s: %s\n", what, net_error(session));
    exit(1);
  }
}

static castnn_opencl_tensor upload(const castnn_tensor *tensor) {
  castnn_opencl_tensor result = {NULL, tensor->dtype, tensor->rank, {0}};
  memcpy(result.dims, tensor->dims, sizeof result.dims);
  if (tensor->bytes)
    result.buffer = clCreateBuffer(net_opencl_context(session), CL_MEM_COPY_HOST_PTR, tensor->bytes,
                                   tensor->data, NULL);
  return result;
}

static void append(FILE *file, const castnn_opencl_tensor *result, const castnn_tensor *room) {
  Header header = {result->dtype, result->rank, {0}, (int64_t)room->bytes};
  memcpy(header.dims, result->dims, sizeof header.dims);
  require(!room->bytes || !clEnqueueReadBuffer(net_opencl_queue(session), result->buffer, CL_TRUE,
                                               0, room->bytes, room->data, 0, NULL, NULL),
          "read an output");
  fwrite(&header, sizeof header, 1, file);
  fwrite(room->data, 1, room->bytes, file);
}

static void run(FILE *file) {
  castnn_tensor tensors[MostTensors];
  castnn_opencl_tensor buffers[MostTensors];
  size_t inputs = 0;
  for (Header header; fread(&header, sizeof header, 1, file); ++inputs) {
    castnn_tensor *input = &tensors[inputs];
    *input =
        (castnn_tensor){malloc(header.bytes + 1), header.bytes, header.dtype, header.rank, {0}};
    memcpy(input->dims, header.dims, sizeof header.dims);
    require(fread(input->data, 1, input->bytes, file) == input->bytes, "read an input");
  }
  const size_t outputs = net_info()->output_count, count = inputs + outputs;
  require(!net_output_shapes(session, tensors, inputs, tensors + inputs, outputs), "get shapes");
  for (size_t i = 0; i < count; ++i) {
    if (i >= inputs)
      tensors[i].data = calloc(tensors[i].bytes + 1, 1);
    buffers[i] = upload(&tensors[i]);
  }
  require(!net_run_opencl(session, buffers, inputs, buffers + inputs, outputs), "run");
  for (size_t i = 0; i < count; ++i) {
    if (i >= inputs)
      append(file, &buffers[i], &tensors[i]);
    if (buffers[i].buffer)
      clReleaseMemObject(buffers[i].buffer);
    free(tensors[i].data);
  }
}

int main(int argc, char **argv) {
  require(!net_create(NULL, &session), "create a session");
  for (int i = 1; i < argc; ++i) {
    FILE *file = fopen(argv[i], "r+b");
    require(file != NULL, "open a file");
    run(file);
    fclose(file);
  }
  net_destroy(session);
  return 0;
}
