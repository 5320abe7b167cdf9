// Preloaded into castnn: causes TROUBLE at the TROUBLE_AT-th file that its child process moves.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pid_t castnn;
static int moves;

__attribute__((constructor)) static void remember(void) { castnn = getpid(); }

int rename(const char *from, const char *to) {
  if (getpid() != castnn && ++moves == atoi(getenv("TROUBLE_AT"))) {
    const char *trouble = getenv("TROUBLE");
    if (!strcmp(trouble, "fail")) {
      errno = ENOSPC;
      return -1;
    }
    kill(strcmp(trouble, "kill-parent") == 0 ? castnn : getpid(), SIGKILL);
  }
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
