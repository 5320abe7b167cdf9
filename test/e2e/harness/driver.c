// Runs the bundle `net` on tensors in files, and checks that it keeps to its buffers.
//
// Each argument is a file in the current folder: `inputK:BYTES,DTYPE,DIM...` or `outputK:BYTES`.
// A line `DTYPE DIM...` is printed for each output. If the library gives a status, the program
// prints `STATUS MESSAGE` and exits with 3.
#define _DEFAULT_SOURCE
#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { Filler = 0xFF }; // As a float it is NaN, so reading it by mistake spoils the result.

typedef struct {
  const char *file;
  unsigned char *pages; // Filler, then the tensor, which ends where an unreadable page starts.
  size_t pageBytes;
} Buffer;

static void fail(const char *file, const char *why) {
  fprintf(stderr, "%s: %s\n", file, why);
  exit(1);
}

static void parseArgument(char *argument, Buffer *buffer, castnn_tensor *tensor) {
  buffer->file = strtok(argument, ":");
  tensor->bytes = (size_t)atoll(strtok(NULL, ","));
  const char *field = strtok(NULL, ",");
  tensor->dtype = field ? atoi(field) : 0;
  while ((field = strtok(NULL, ",")))
    tensor->dims[tensor->rank++] = atoll(field);
}

static void allocate(Buffer *buffer, castnn_tensor *tensor) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  buffer->pageBytes = (tensor->bytes + 256 + page - 1) / page * page;
  unsigned char *region =
      mmap(NULL, buffer->pageBytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (region == MAP_FAILED || mprotect(region + page, buffer->pageBytes, PROT_READ | PROT_WRITE))
    fail(buffer->file, "no memory");
  buffer->pages = memset(region + page, Filler, buffer->pageBytes);
  tensor->data = buffer->pages + buffer->pageBytes - tensor->bytes;
}

static void loadReadOnly(const Buffer *buffer, const castnn_tensor *tensor) {
  FILE *file = fopen(buffer->file, "rb");
  if (!file || fread(tensor->data, 1, tensor->bytes, file) != tensor->bytes)
    fail(buffer->file, "cannot be read");
  fclose(file);
  mprotect(buffer->pages, buffer->pageBytes, PROT_READ);
}

// Outputs whose size depends on the data leave the end of their buffer unused.
static size_t filledBytes(const castnn_tensor *tensor) {
  static const unsigned char bitsOfType[] = {
      [1] = 32,  [2] = 8,   [3] = 8,   [4] = 16,  [5] = 16,  [6] = 32, [7] = 64, [9] = 8,
      [10] = 16, [11] = 64, [12] = 32, [13] = 64, [16] = 16, [17] = 8, [18] = 8, [19] = 8,
      [20] = 8,  [21] = 4,  [22] = 4,  [23] = 4,  [24] = 8,  [25] = 2, [26] = 2};
  size_t bits = bitsOfType[tensor->dtype];
  for (int axis = 0; axis < tensor->rank; ++axis)
    bits *= (size_t)tensor->dims[axis];
  return (bits + 7) / 8;
}

static void store(const Buffer *buffer, const castnn_tensor *tensor) {
  for (const unsigned char *byte = buffer->pages; byte != tensor->data; ++byte)
    if (*byte != Filler)
      fail(buffer->file, "the run wrote in front of the buffer");
  size_t bytes = filledBytes(tensor);
  FILE *file = fopen(buffer->file, "wb");
  if (!file || fwrite(tensor->data, 1, bytes, file) != bytes || fclose(file))
    fail(buffer->file, "cannot be written");
  printf("%d", (int)tensor->dtype);
  for (int axis = 0; axis < tensor->rank; ++axis)
    printf(" %lld", (long long)tensor->dims[axis]);
  putchar('\n');
}

int main(int argc, char **argv) {
  size_t count = (size_t)argc - 1, inputs = 0;
  Buffer *buffers = calloc(count + 1, sizeof *buffers);
  castnn_tensor *tensors = calloc(count + 1, sizeof *tensors);
  for (size_t k = 0; k < count; ++k) {
    parseArgument(argv[k + 1], &buffers[k], &tensors[k]);
    allocate(&buffers[k], &tensors[k]);
    if (buffers[k].file[0] == 'i')
      loadReadOnly(&buffers[k], &tensors[inputs++]);
  }

  net_session *session = NULL;
  castnn_status status = net_create(NULL, &session);
  // The second run is the one reported: it must not depend on what the first left in the arena.
  for (int run = 0; run < 2 && status == CASTNN_OK; ++run) {
    for (size_t k = inputs; k < count; ++k)
      memset(tensors[k].data, Filler, tensors[k].bytes);
    status = net_run_tensors(session, tensors, inputs, tensors + inputs, count - inputs);
  }
  if (status != CASTNN_OK)
    printf("%d %s\n", (int)status, net_error(session));
  else
    for (size_t k = inputs; k < count; ++k)
      store(&buffers[k], &tensors[k]);
  net_destroy(session);
  free(tensors);
  free(buffers);
  return status == CASTNN_OK ? 0 : 3;
}
