// Runs eight sessions of the bundle `net` at once, each with another number of threads, and checks
// that all give the bits of a session with one thread.
#include "net.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>

enum { Sessions = 8 };
static float input[NET_INPUT_X_ELEMENTS], outputs[Sessions + 1][NET_OUTPUT_Y_ELEMENTS];

static void *use(void *argument) {
  const int index = (int)(intptr_t)argument;
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.threads = index + 1;
  net_session *session;
  assert(net_create(&options, &session) == CASTNN_OK);
  for (int run = 0; run < 3; ++run) {
    assert(net_run(session, input, outputs[index]) == CASTNN_OK);
    assert(memcmp(outputs[index], outputs[0], NET_OUTPUT_Y_BYTES) == 0);
  }
  net_destroy(session);
  return NULL;
}

int main(void) {
  for (int i = 0; i < NET_INPUT_X_ELEMENTS; ++i)
    input[i] = (float)(i * 37 % 101) / 50 - 1;
  use(NULL);
  pthread_t threads[Sessions];
  for (intptr_t i = 0; i < Sessions; ++i)
    assert(pthread_create(&threads[i], NULL, use, (void *)(i + 1)) == 0);
  for (int i = 0; i < Sessions; ++i)
    pthread_join(threads[i], NULL);
  return 0;
}
