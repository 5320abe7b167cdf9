// Counts, and makes fail, what the bundle `net` takes from the system. Link it with --wrap for
// malloc, free, mmap, munmap, pthread_create and pthread_join.
//
// usage: resources runs|cycles|failures|workspace
#include "net.h"

#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static long requests, failingRequest = -1, heldBlocks, heldMappedBytes, heldThreads;

static int refuse(void) { return requests++ == failingRequest; }

void *__real_malloc(size_t);
void __real_free(void *);
void *__real_mmap(void *, size_t, int, int, int, off_t);
int __real_munmap(void *, size_t);
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __real_pthread_join(pthread_t, void **);

void *__wrap_malloc(size_t bytes) {
  if (refuse())
    return NULL;
  ++heldBlocks;
  return __real_malloc(bytes);
}

void __wrap_free(void *block) {
  heldBlocks -= block != NULL;
  __real_free(block);
}

void *__wrap_mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset) {
  if (refuse())
    return MAP_FAILED;
  heldMappedBytes += (long)bytes;
  return __real_mmap(at, bytes, protection, flags, file, offset);
}

int __wrap_munmap(void *at, size_t bytes) {
  heldMappedBytes -= (long)bytes;
  return __real_munmap(at, bytes);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *argument) {
  if (refuse())
    return EAGAIN;
  ++heldThreads;
  return __real_pthread_create(thread, attributes, body, argument);
}

int __wrap_pthread_join(pthread_t thread, void **result) {
  --heldThreads;
  return __real_pthread_join(thread, result);
}

static float input[NET_INPUT_X_ELEMENTS], output[NET_OUTPUT_Y_ELEMENTS];
static castnn_options options = CASTNN_OPTIONS_INIT;

/// Creates, runs and destroys a session, which must give back all that it took.
static castnn_status cycle(int runs) {
  net_session *session;
  const castnn_status status = net_create(&options, &session);
  assert((status == CASTNN_OK) == (*net_error(session) == '\0'));
  const long before = requests;
  const size_t heap = mallinfo2().uordblks;
  for (int run = 0; run < runs; ++run)
    assert((net_run(session, input, output) == CASTNN_OK) == (status == CASTNN_OK));
  assert(requests == before && mallinfo2().uordblks == heap);
  net_destroy(session);
  assert(heldBlocks == 0 && heldMappedBytes == 0 && heldThreads == 0);
  return status;
}

int main(int argc, char **argv) {
  assert(argc == 2);
  options.threads = 3;
  if (!strcmp(argv[1], "runs")) {
    assert(cycle(10000) == CASTNN_OK);
  } else if (!strcmp(argv[1], "cycles")) {
    assert(cycle(1) == CASTNN_OK);
    const size_t heap = mallinfo2().uordblks;
    for (int i = 0; i < 1000; ++i)
      assert(cycle(1) == CASTNN_OK);
    // The C library keeps a few freed blocks of each size.
    assert(mallinfo2().uordblks < heap + 16000);
  } else if (!strcmp(argv[1], "failures")) {
    // Prints the status for each request in turn, until one more than `create` makes.
    castnn_status status;
    do {
      requests = 0;
      ++failingRequest;
      status = cycle(1);
      printf("%d\n", (int)status);
    } while (requests > failingRequest);
    assert(status == CASTNN_OK && requests == failingRequest);
  } else {
    static char workspace[NET_WORKSPACE_BYTES];
    options.threads = 0;
    options.workspace = workspace;
    options.workspace_bytes = sizeof workspace;
    assert(cycle(1) == CASTNN_OK && requests == 0);
  }
  return 0;
}
