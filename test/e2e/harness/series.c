// Runs the bundle `net` on a series of inputs in one session, and spoils its dead memory between.
//
// Usage: series THREADS fill|run. The file `feeds` has the inputs of one run after another, each as
// a castnn_tensor and then its data. For each run the file `results` gets the status as an int32,
// and then the outputs in the same form, or else the message and a 0.
//
// With `fill`, each run is made twice and must give the same bits: on a workspace full of NaN, and
// on one full of huge numbers, which a maximum cannot drop as it may a NaN. With `run`, the first
// feed gives no result, and is run before each of the others. That reaches a device's memory too.
//
// Each tensor has exactly its size and ends at an unreadable page, or in a second run starts at
// one.
#include "buffers.h"

enum { Huge = 0x7F, CacheLine = 64 };

typedef struct {
  size_t count;
  castnn_tensor *tensors;
  Buffer *buffers;
} Tensors;

static Tensors makeTensors(size_t count) {
  return (Tensors){count, calloc(count + 1, sizeof(castnn_tensor)),
                   calloc(count + 1, sizeof(Buffer))};
}

static void place(Tensors *list, size_t k, Placement placement) {
  list->buffers[k] = allocate(list->tensors[k].bytes, placement);
  list->tensors[k].data = list->buffers[k].data;
}

static void discard(Tensors *list) {
  for (size_t k = 0; k < list->count; ++k)
    if (list->buffers[k].pages)
      release(&list->buffers[k]);
  free(list->tensors);
  free(list->buffers);
}

static Tensors readFeed(FILE *feeds, Placement placement) {
  Tensors inputs = makeTensors(net_info()->input_count);
  for (size_t k = 0; k < inputs.count; ++k) {
    castnn_tensor *tensor = &inputs.tensors[k];
    if (fread(tensor, sizeof *tensor, 1, feeds) != 1)
      fail("feeds", "cannot be read");
    place(&inputs, k, placement);
    if (fread(tensor->data, 1, tensor->bytes, feeds) != tensor->bytes)
      fail("feeds", "cannot be read");
    mprotect(inputs.buffers[k].pages, inputs.buffers[k].pageBytes, PROT_READ);
  }
  return inputs;
}

/// Reads the next feed and runs it, with outputs of the sizes that `net_output_shapes` gives.
static castnn_status run(net_session *session, FILE *feeds, Placement placement, Tensors *outputs) {
  Tensors inputs = readFeed(feeds, placement);
  const size_t count = net_info()->output_count;
  *outputs = makeTensors(count);
  const castnn_status foretold =
      net_output_shapes(session, inputs.tensors, inputs.count, outputs->tensors, count);
  for (size_t k = 0; k < count; ++k) {
    if (foretold != CASTNN_OK)
      outputs->tensors[k].bytes = net_info()->outputs[k].max_bytes;
    place(outputs, k, placement);
  }
  const castnn_status status =
      net_run_tensors(session, inputs.tensors, inputs.count, outputs->tensors, count);
  if (foretold != CASTNN_OK && status != foretold)
    fail("net_output_shapes", "gave a status that the run did not");
  for (size_t k = 0; k < count; ++k) {
    checkFiller("an output", &outputs->buffers[k]);
    if (status == CASTNN_OK && !net_info()->outputs[k].data_dependent &&
        filledBytes(&outputs->tensors[k]) != outputs->buffers[k].bytes)
      fail("net_output_shapes", "gave another size than the run");
  }
  discard(&inputs);
  return status;
}

static void requireSameBits(const Tensors *first, const Tensors *second) {
  for (size_t k = 0; k < first->count; ++k) {
    const castnn_tensor *a = &first->tensors[k], *b = &second->tensors[k];
    if (filledBytes(a) != filledBytes(b) || memcmp(a->data, b->data, filledBytes(a)))
      fail(net_info()->outputs[k].name, "its bits depend on what the workspace held");
  }
}

static void writeResult(FILE *results, castnn_status status, const char *message,
                        const Tensors *outputs) {
  fwrite(&status, sizeof status, 1, results);
  if (status != CASTNN_OK)
    fwrite(message, 1, strlen(message) + 1, results);
  for (size_t k = 0; status == CASTNN_OK && k < outputs->count; ++k) {
    castnn_tensor tensor = outputs->tensors[k];
    tensor.bytes = filledBytes(&tensor);
    fwrite(&tensor, sizeof tensor, 1, results);
    fwrite(tensor.data, 1, tensor.bytes, results);
  }
  // After a crash, the file tells which run it was.
  if (fflush(results) || ferror(results))
    fail("results", "cannot be written");
}

/// A flag for each cache line that `net_create` left alone. The others are the session's records.
static char *findDeadLines(const Buffer *workspace) {
  unsigned char untouched[CacheLine];
  memset(untouched, Filler, CacheLine);
  char *isDead = calloc(workspace->bytes / CacheLine + 1, 1);
  for (size_t line = 0; line < workspace->bytes / CacheLine; ++line)
    isDead[line] = !memcmp(workspace->data + line * CacheLine, untouched, CacheLine);
  return isDead;
}

static void fillDeadLines(const Buffer *workspace, const char *isDead, int byte) {
  for (size_t line = 0; line < workspace->bytes / CacheLine; ++line)
    if (isDead[line])
      memset(workspace->data + line * CacheLine, byte, CacheLine);
}

int main(int argc, char **argv) {
  FILE *feeds = fopen("feeds", "rb"), *results = fopen("results", "wb");
  if (argc != 3 || !feeds || !results || fseek(feeds, 0, SEEK_END))
    fail("series", "needs THREADS, fill or run, and the file `feeds`");
  const long end = ftell(feeds);
  const int fills = !strcmp(argv[2], "fill");

  castnn_options options = CASTNN_OPTIONS_INIT;
  options.threads = atoi(argv[1]);
  const Buffer workspace = allocate(net_workspace_bytes(&options), AtEnd);
  options.workspace = workspace.data;
  options.workspace_bytes = workspace.bytes;
  net_session *session = NULL;
  if (net_create(&options, &session) != CASTNN_OK)
    fail("net_create", net_error(session));
  char *isDead = findDeadLines(&workspace);

  rewind(feeds);
  if (!fills) {
    Tensors spoiler = readFeed(feeds, AtEnd);
    discard(&spoiler);
  }
  for (long start; (start = ftell(feeds)) < end;) {
    Tensors before, outputs;
    if (fills)
      fillDeadLines(&workspace, isDead, Huge);
    else
      rewind(feeds);
    const castnn_status statusBefore = run(session, feeds, AtStart, &before);
    if (fills)
      fillDeadLines(&workspace, isDead, Filler);
    fseek(feeds, start, SEEK_SET);
    const castnn_status status = run(session, feeds, AtEnd, &outputs);
    if (fills && status != statusBefore)
      fail("the status", "depends on what the workspace held");
    if (fills && status == CASTNN_OK)
      requireSameBits(&before, &outputs);
    writeResult(results, status, net_error(session), &outputs);
    discard(&before);
    discard(&outputs);
  }
  net_destroy(session);
  checkFiller("the workspace", &workspace);
  free(isDead);
  fclose(feeds);
  return fclose(results) != 0;
}
