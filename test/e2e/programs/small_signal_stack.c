/* Creates a session while the stack for signals is too small for AMX's tiles. */
#include "net.h"

#include <signal.h>
#include <stdio.h>

int main(void) {
  static char memory[4096];
  const stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
  net_session *session = NULL;
  if (sigaltstack(&stack, NULL) != 0 || net_create(NULL, &session) != CASTNN_OK)
    return 1;
  printf("%s\n%s\n", net_target(session), net_passed_over(session));
  net_destroy(session);
  return 0;
}
