// Runs the bundle `net` on tensors from a file, and writes the results to another.
//
// A feed is each input as a `Header` and then its data. A result is the status as an int32,
// and then the outputs in the same form, or else the message and a 0.
#pragma once

#include "buffers.h"

/// The same on 32-bit and 64-bit machines.
typedef struct {
  uint64_t bytes;
  int32_t dtype, rank;
  int64_t dims[8];
} Header;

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
    Header header;
    if (fread(&header, sizeof header, 1, feeds) != 1)
      fail("feeds", "cannot be read");
    *tensor = (castnn_tensor){NULL, (size_t)header.bytes, header.dtype, header.rank, {0}};
    memcpy(tensor->dims, header.dims, sizeof header.dims);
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

static void writeResult(FILE *results, castnn_status status, const char *message,
                        const Tensors *outputs) {
  fwrite(&status, sizeof status, 1, results);
  if (status != CASTNN_OK)
    fwrite(message, 1, strlen(message) + 1, results);
  for (size_t k = 0; status == CASTNN_OK && k < outputs->count; ++k) {
    const castnn_tensor *tensor = &outputs->tensors[k];
    Header header = {filledBytes(tensor), tensor->dtype, tensor->rank, {0}};
    memcpy(header.dims, tensor->dims, sizeof header.dims);
    fwrite(&header, sizeof header, 1, results);
    fwrite(tensor->data, 1, filledBytes(tensor), results);
  }
  // After a crash, the file tells which run it was.
  if (fflush(results) || ferror(results))
    fail("results", "cannot be written");
}
