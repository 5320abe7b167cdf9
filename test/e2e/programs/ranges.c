// Calls the bundle `net`, whose inputs are x[batch, 16, height, width] and gain[batch, 1, 1, 1],
// with batch in 1..3, height in 1..40 and width in 4..48/4. Its output y is an unpadded 3x3
// convolution to 32 channels. Link it with --wrap for malloc and mmap.
//
// It prints a line for each refusal. Everything else is asserted.
#define _DEFAULT_SOURCE
#include "net.h"

#include <assert.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { Inputs = 2, MostThreads = 3 };

static long requests;

void *__real_malloc(size_t);
void *__real_mmap(void *, size_t, int, int, int, off_t);

void *__wrap_malloc(size_t bytes) {
  ++requests;
  return __real_malloc(bytes);
}

void *__wrap_mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset) {
  ++requests;
  return __real_mmap(at, bytes, protection, flags, file, offset);
}

/// Gives the tensor exactly its bytes, which end where an unreadable page starts.
static void placeAtPageEnd(castnn_tensor *tensor) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t room = (tensor->bytes + page - 1) / page * page;
  char *pages = mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert(pages != MAP_FAILED && mprotect(pages + room, page, PROT_NONE) == 0);
  tensor->data = pages + room - tensor->bytes;
}

static castnn_tensor input(int64_t batch, int64_t channels, int64_t height, int64_t width) {
  const size_t count = (size_t)(batch * channels * height * width);
  castnn_tensor tensor = {
      NULL, count * sizeof(float), CASTNN_FLOAT32, 4, {batch, channels, height, width}};
  placeAtPageEnd(&tensor);
  for (size_t i = 0; i < count; ++i)
    ((float *)tensor.data)[i] = (float)(i * 37 % 101) / 50 - 1;
  return tensor;
}

static int hasRange(size_t input, int32_t axis, int64_t low, int64_t high, int64_t step) {
  const castnn_range range = net_input_range(0, input, axis);
  return range.low == low && range.high == high && range.step == step &&
         (range.symbol < 0) == (low >= high);
}

static void checkRanges(void) {
  assert(hasRange(0, 0, 1, 3, 1) && hasRange(0, 1, 16, 16, 1) && hasRange(0, 2, 1, 40, 1));
  assert(hasRange(0, 3, 4, 48, 4) && hasRange(1, 0, 1, 3, 1) && hasRange(1, 3, 1, 1, 1));
  assert(net_input_range(0, 0, 0).symbol == net_input_range(0, 1, 0).symbol);
  assert(net_input_range(0, 0, 0).symbol != net_input_range(0, 0, 2).symbol);
  assert(hasRange(0, 4, 0, -1, 1) && hasRange(0, -1, 0, -1, 1) && hasRange(Inputs, 0, 0, -1, 1));
  assert(net_input_range(1, 0, 0).high < net_input_range(1, 0, 0).low);
  assert(net_info()->inputs[0].dims[3] == 48 && NET_OUTPUT_Y_ELEMENTS == 3 * 32 * 38 * 46);
}

static void checkRuns(net_session **sessions, int64_t batch, int64_t height, int64_t width) {
  const castnn_tensor inputs[] = {input(batch, 16, height, width), input(batch, 1, 1, 1)};
  const int64_t dims[8] = {batch, 32, height - 2, width - 2};
  castnn_tensor shapes[] = {inputs[0], inputs[1]}, outputs[MostThreads] = {{0}};
  shapes[0].data = shapes[1].data = NULL;
  shapes[0].bytes = shapes[1].bytes = 0;
  for (int k = 0; k < MostThreads; ++k) {
    castnn_tensor *y = &outputs[k];
    assert(net_output_shapes(sessions[k], shapes, Inputs, y, 1) == CASTNN_OK);
    assert(y->dtype == CASTNN_FLOAT32 && y->rank == 4 && !memcmp(y->dims, dims, sizeof dims));
    assert(!y->data && y->bytes == sizeof(float) * (size_t)(batch * 32 * dims[2] * dims[3]));
    placeAtPageEnd(y);
    memset(y->data, k, y->bytes);
    memset(y->dims, 0, sizeof y->dims);

    const long before = requests;
    const size_t heap = mallinfo2().uordblks;
    --y->bytes;
    assert(net_run_tensors(sessions[k], inputs, Inputs, y, 1) == CASTNN_BUFFER_TOO_SMALL);
    ++y->bytes;
    assert(net_run_tensors(sessions[k], inputs, Inputs, y, 1) == CASTNN_OK);
    assert(requests == before && mallinfo2().uordblks == heap);
    assert(!memcmp(y->dims, dims, sizeof dims) && !memcmp(y->data, outputs[0].data, y->bytes));
  }
}

static void printRefusal(net_session *session, castnn_tensor x, int64_t gains) {
  static float y[NET_OUTPUT_Y_ELEMENTS];
  const castnn_tensor inputs[] = {x, input(gains, 1, 1, 1)};
  castnn_tensor output = {y, sizeof y, 0, 0, {0}};
  char message[1000];
  assert(net_output_shapes(session, inputs, Inputs, &output, 1) == CASTNN_SHAPE_MISMATCH);
  snprintf(message, sizeof message, "%s", net_error(session));
  assert(net_run_tensors(session, inputs, Inputs, &output, 1) == CASTNN_SHAPE_MISMATCH);
  assert(!strcmp(message, net_error(session)));
  puts(message);
}

int main(void) {
  checkRanges();
  net_session *sessions[MostThreads];
  for (int k = 0; k < MostThreads; ++k) {
    castnn_options options = CASTNN_OPTIONS_INIT;
    options.threads = k + 1;
    assert(net_create(&options, &sessions[k]) == CASTNN_OK);
  }

  castnn_tensor wrapped = input(1, 16, 8, 8), flat = wrapped;
  wrapped.dims[2] += INT64_C(1) << 32;
  flat.rank = 3;
  printRefusal(sessions[0], input(1, 16, 41, 8), 1);
  printRefusal(sessions[0], wrapped, 1);
  printRefusal(sessions[0], input(1, 16, 8, 10), 1);
  printRefusal(sessions[0], input(1, 15, 8, 8), 1);
  printRefusal(sessions[0], flat, 1);
  printRefusal(sessions[0], input(2, 16, 8, 8), 3);
  printRefusal(sessions[0], input(1, 16, 1, 8), 1);

  checkRuns(sessions, 1, 3, 4);
  checkRuns(sessions, 1, 40, 48);
  checkRuns(sessions, 3, 7, 12);
  checkRuns(sessions, 2, 19, 20);
  for (int k = 0; k < MostThreads; ++k)
    net_destroy(sessions[k]);
  return 0;
}
