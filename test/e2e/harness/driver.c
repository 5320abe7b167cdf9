// Runs the bundle `net` on tensors in files, and checks that it keeps to its buffers.
//
// Each argument is a file in the current folder: `inputK:BYTES,DTYPE,DIM...` or `outputK:BYTES`.
// An input named `stateK` shares its buffer with output K; the others are read-only.
// A line `DTYPE DIM...` is printed for each output. If the library gives a status, the program
// prints `STATUS MESSAGE` and exits with 3.
//
// There are two runs, which must give the same bits. In the first, each tensor starts where an
// unreadable page ends, and the workspace is full of NaN. In the second, each tensor ends where
// such a page starts, and the workspace holds what the first run left.
#include "string_files.h"

/// Gives the file's name.
static const char *parseArgument(char *argument, castnn_tensor *tensor) {
  const char *file = strtok(argument, ":");
  tensor->bytes = (size_t)atoll(strtok(NULL, ","));
  const char *field = strtok(NULL, ",");
  tensor->dtype = field ? atoi(field) : 0;
  while ((field = strtok(NULL, ",")))
    tensor->dims[tensor->rank++] = atoll(field);
  return file;
}

static void load(const char *name, int32_t dtype, const Buffer *buffer) {
  FILE *file = fopen(name, "rb");
  if (file && dtype == CASTNN_STRING)
    loadStrings(name, file, buffer);
  else if (!file || fread(buffer->data, 1, buffer->bytes, file) != buffer->bytes)
    fail(name, "cannot be read");
  fclose(file);
  if (name[0] == 'i')
    mprotect(buffer->pages, buffer->pageBytes, PROT_READ);
}

static void store(const char *name, const castnn_tensor *tensor, const Buffer *ofFirstRun) {
  size_t bytes = tensor->dtype == CASTNN_STRING ? 0 : filledBytes(tensor);
  if (memcmp(tensor->data, ofFirstRun->data, bytes))
    fail(name, "two runs gave different bits");
  FILE *file = fopen(name, "wb");
  if (file && tensor->dtype == CASTNN_STRING)
    storeStrings(name, file, tensor, ofFirstRun);
  if (!file || fwrite(tensor->data, 1, bytes, file) != bytes || fclose(file))
    fail(name, "cannot be written");
  printf("%d", (int)tensor->dtype);
  for (int axis = 0; axis < tensor->rank; ++axis)
    printf(" %lld", (long long)tensor->dims[axis]);
  putchar('\n');
}

int main(int argc, char **argv) {
  size_t count = (size_t)argc - 1, inputs = 0;
  const char **files = calloc(count + 1, sizeof *files);
  Buffer(*buffers)[2] = calloc(count + 1, sizeof *buffers);
  castnn_tensor *tensors = calloc(count + 1, sizeof *tensors);
  for (size_t k = 0; k < count; ++k) {
    files[k] = parseArgument(argv[k + 1], &tensors[k]);
    inputs += files[k][0] != 'o';
  }

  castnn_options options = CASTNN_OPTIONS_INIT;
  const Buffer workspace = allocate(net_workspace_bytes(&options), AtEnd);
  options.workspace = workspace.data;
  options.workspace_bytes = workspace.bytes;
  net_session *session = NULL;
  castnn_status status = net_create(&options, &session);
  for (Placement placement = AtStart; placement <= AtEnd && status == CASTNN_OK; ++placement) {
    for (size_t k = count, output; k-- > 0;) {
      buffers[k][placement] = sscanf(files[k], "state%zu", &output) == 1
                                  ? buffers[inputs + output][placement]
                                  : allocate(tensors[k].bytes, placement);
      tensors[k].data = buffers[k][placement].data;
      if (k < inputs)
        load(files[k], tensors[k].dtype, &buffers[k][placement]);
    }
    status = net_run_tensors(session, tensors, inputs, tensors + inputs, count - inputs);
    for (size_t k = inputs; k < count; ++k)
      checkFiller(files[k], &buffers[k][placement]);
  }
  if (status != CASTNN_OK)
    printf("%d %s\n", (int)status, net_error(session));
  else
    for (size_t k = inputs; k < count; ++k)
      store(files[k], &tensors[k], &buffers[k][AtStart]);
  net_destroy(session);
  checkFiller("the workspace", &workspace);
  free(tensors);
  free(buffers);
  free(files);
  return status == CASTNN_OK ? 0 : 3;
}
