/* Loads the bundles named on the command line, and has two threads for each create their first
 * sessions at once. Then it unloads all but one, and tries each again in a forked child. */
#include "net.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MostBundles = 4, ThreadsEach = 2, Seconds = 120 };
static pthread_barrier_t gate;

#define FUNCTION(library, name) ((__typeof__(&name))dlsym(library, #name))

static void createAndReport(void *library) {
  net_session *session;
  const castnn_status status = FUNCTION(library, net_create)(NULL, &session);
  printf("%d %s\n", status, FUNCTION(library, net_error)(session));
  FUNCTION(library, net_destroy)(session);
}

static void *createAtTheGate(void *library) {
  pthread_barrier_wait(&gate);
  createAndReport(library);
  return NULL;
}

int main(int argc, char **argv) {
  const int bundles = argc - 1;
  void *libraries[MostBundles];
  pthread_t threads[MostBundles * ThreadsEach];
  setvbuf(stdout, NULL, _IOLBF, 0);
  pthread_barrier_init(&gate, NULL, bundles * ThreadsEach);
  for (int i = 0; i < bundles; ++i)
    libraries[i] = dlopen(argv[i + 1], RTLD_NOW);
  for (int i = 0; i < bundles * ThreadsEach; ++i)
    pthread_create(&threads[i], NULL, createAtTheGate, libraries[i % bundles]);
  for (int i = 0; i < bundles * ThreadsEach; ++i)
    pthread_join(threads[i], NULL);
  for (int i = 1; i < bundles; ++i)
    dlclose(libraries[i]);

  if (fork() == 0) {
    alarm(Seconds);
    for (int i = 0; i < bundles; ++i)
      createAndReport(dlopen(argv[i + 1], RTLD_NOW));
    _exit(0);
  }
  int status;
  wait(&status);
  return status != 0;
}
