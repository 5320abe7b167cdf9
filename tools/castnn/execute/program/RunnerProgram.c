// The program through which `castnn run`, `verify` and `bench` call a bundle. It is built against
// that bundle, after lines that include its header, and define API(suffix) as NAME_suffix,
// MODEL(suffix) likewise for the functions of the model to run, and IS_DECODER as 0 or 1.
//
// usage: runner REQUEST REPLY [WEIGHTS_FOLDER]. Both files are streams of int64 numbers and raw
// data; RunnerProtocol.cpp writes the one and reads the other. The reply starts with a status.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FewestRuns = 3, MostRuns = 100000, MostEvents = 200000 };

// CASTNN_STRING and castnn_string, which a stored bundle's header may lack.
enum { StringType = 8 };
typedef struct {
  const char *data;
  size_t size;
} String;

static FILE *request, *reply;
static API(session) * session;
// The inputs and outputs of each earlier run of a decoder, and then those of the run to time.
static castnn_tensor *history, *tensors;
static size_t inputCount, outputCount;
static castnn_profile_event events[MostEvents];
static int64_t eventCount;

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static int64_t readNumber(void) {
  int64_t number;
  if (fread(&number, sizeof number, 1, request) != 1)
    fail("the request is cut short");
  return number;
}

static void writeNumber(int64_t number) { fwrite(&number, sizeof number, 1, reply); }

static void writeBytes(const void *data, size_t count) {
  writeNumber((int64_t)count);
  fwrite(data, 1, count, reply);
}

static void check(castnn_status status) {
  if (status == CASTNN_OK)
    return;
  rewind(reply);
  writeNumber(status);
  writeBytes(API(error)(session), strlen(API(error)(session)));
  API(destroy)(session);
  exit(0);
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void allocate(castnn_tensor *tensor) {
  if (posix_memalign(&tensor->data, 64, tensor->bytes + 1) != 0)
    fail("there is no memory for the inputs and outputs");
}

static size_t elementCount(const castnn_tensor *tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis)
    count *= (size_t)tensor->dims[axis];
  return count;
}

// In both files, a string is its length in four bytes and then its own bytes.
static void unpackStrings(castnn_tensor *tensor) {
  const char *next = tensor->data;
  tensor->bytes = elementCount(tensor) * sizeof(String);
  allocate(tensor);
  for (size_t k = 0; k < elementCount(tensor); ++k) {
    uint32_t length;
    memcpy(&length, next, sizeof length);
    ((String *)tensor->data)[k] = (String){next + sizeof length, length};
    next += sizeof length + length;
  }
}

static void writeStrings(const castnn_tensor *tensor) {
  const String *first = tensor->data, *end = first + elementCount(tensor);
  size_t total = 0;
  for (const String *text = first; text != end; ++text)
    total += sizeof(uint32_t) + text->size;
  writeNumber((int64_t)total);
  for (const String *text = first; text != end; ++text) {
    fwrite(&(uint32_t){(uint32_t)text->size}, sizeof(uint32_t), 1, reply);
    fwrite(text->data, 1, text->size, reply);
  }
}

static void writeOutput(const castnn_tensor *output) {
  writeNumber(output->rank);
  for (int axis = 0; axis < output->rank; ++axis)
    writeNumber(output->dims[axis]);
  if (output->dtype == StringType)
    writeStrings(output);
  else
    writeBytes(output->data, output->bytes);
}

static void readInput(castnn_tensor *tensor) {
  tensor->bytes = (size_t)readNumber();
  allocate(tensor);
  tensor->dtype = (int32_t)readNumber();
  tensor->rank = (int32_t)readNumber();
  if ((size_t)tensor->rank > sizeof tensor->dims / sizeof *tensor->dims)
    fail("an input has more dimensions than any bundle takes");
  for (int axis = 0; axis < tensor->rank; ++axis)
    tensor->dims[axis] = readNumber();
  if (fread(tensor->data, 1, tensor->bytes, request) != tensor->bytes)
    fail("the request is cut short");
  if (tensor->dtype == StringType)
    unpackStrings(tensor);
}

// The request has the bounds, which may be far more than a run needs. Only they serve a bundle of
// release 0.1.0.
static void prepareOutputs(castnn_tensor *inputs) {
  castnn_tensor *outputs = inputs + inputCount;
#ifdef CASTNN_API_2
  check(MODEL(output_shapes)(session, inputs, inputCount, outputs, outputCount));
#endif
  for (size_t k = 0; k < outputCount; ++k) {
    free(outputs[k].data);
    allocate(&outputs[k]);
  }
}

static void runOn(castnn_tensor *inputs) {
  check(MODEL(run_tensors)(session, inputs, inputCount, inputs + inputCount, outputCount));
}

#if IS_DECODER
static int64_t historyLength;
static void *savedState;
static size_t savedBytes;

static void runHistory(void) {
  for (castnn_tensor *inputs = history; inputs != tensors; inputs += inputCount + outputCount) {
    prepareOutputs(inputs);
    runOn(inputs);
  }
  historyLength = MODEL(length)(session);
  savedBytes = MODEL(state_bytes)(session);
  if (!(savedState = realloc(savedState, savedBytes + 1)))
    fail("there is no memory for the decoder's state");
  check(MODEL(save_state)(session, savedState, savedBytes));
}

// A restore disturbs the CPU's caches, but a model with recurrent layers cannot be truncated.
static void returnToHistory(void) {
  if (MODEL(truncate)(session, historyLength) != CASTNN_OK)
    check(MODEL(restore_state)(session, savedState, savedBytes));
}
#else
static void runHistory(void) {}
static void returnToHistory(void) {}
#endif

static void recordEvent(void *user, const castnn_profile_event *event) {
  (void)user;
  if (eventCount < MostEvents)
    events[eventCount++] = *event;
}

static int64_t timedCreate(const castnn_options *options) {
  const int64_t start = now();
  check(API(create)(options, &session));
  return now() - start;
}

static int64_t timedRun(void) {
  returnToHistory();
  const int64_t start = now();
  runOn(tensors);
  return now() - start;
}

// For each run: its duration, its number of events, and the events. Then -1.
static void repeatRuns(int64_t nanoseconds) {
  int64_t written = 0;
  const int64_t end = now() + nanoseconds;
  for (int run = 0; nanoseconds > 0 && run < MostRuns && written < MostEvents; ++run) {
    if (run >= FewestRuns && now() > end)
      break;
    eventCount = 0;
    writeNumber(timedRun());
    writeNumber(eventCount);
    for (const castnn_profile_event *event = events; event != events + eventCount; ++event) {
      writeNumber(event->variant);
      writeNumber(event->kernel);
      writeNumber(event->start_ns);
      writeNumber(event->duration_ns);
    }
    written += eventCount;
  }
  writeNumber(-1);
}

int main(int argc, char **argv) {
  if (argc < 3 || !(request = fopen(argv[1], "rb")) || !(reply = fopen(argv[2], "wb")))
    fail("usage: runner REQUEST REPLY [WEIGHTS_FOLDER]");
  if (argc > 3)
    setenv("CASTNN_WEIGHTS_DIR", argv[3], /*overwrite=*/1);
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.threads = (int32_t)readNumber();
#ifdef CASTNN_API_2
  options.seed = (uint64_t)readNumber();
#else
  readNumber(); /* A stored bundle without that interface draws no random numbers. */
#endif
  const int64_t timingNanoseconds = readNumber();
  const int64_t profilingNanoseconds = readNumber();
  inputCount = (size_t)readNumber();
  outputCount = (size_t)readNumber();
  const size_t earlierRuns = (size_t)readNumber(), tensorCount = inputCount + outputCount;
  history = calloc((earlierRuns + 1) * tensorCount + 1, sizeof *history);
  for (size_t run = 0; run <= earlierRuns; ++run) {
    tensors = history + run * tensorCount;
    for (size_t k = 0; k < inputCount; ++k)
      readInput(&tensors[k]);
  }
  for (size_t k = inputCount; k < tensorCount; ++k)
    tensors[k].bytes = (size_t)readNumber();

  writeNumber(CASTNN_OK);
  writeNumber(timedCreate(&options));
  runHistory();
  prepareOutputs(tensors);
  writeNumber(timedRun());
  writeBytes(API(target)(session), strlen(API(target)(session)));
  for (size_t k = inputCount; k < tensorCount; ++k)
    writeOutput(&tensors[k]);
  repeatRuns(timingNanoseconds);

  // The profile comes from a second session, so that it costs the timed runs nothing.
  if (profilingNanoseconds > 0) {
    API(destroy)(session);
    options.profile = recordEvent;
    timedCreate(&options);
    runHistory();
    timedRun();
  }
  repeatRuns(profilingNanoseconds);
  API(destroy)(session);
  if (ferror(reply) || fclose(reply) != 0)
    fail("cannot write the results; is the temporary folder full?");
  return 0;
}
