// Runs the bundle `net` with its arguments as both inputs. Prints the status, and then the output.
#include "net.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  float x[NET_INPUT_X_ELEMENTS] = {0}, y[NET_OUTPUT_Y_ELEMENTS];
  for (int i = 1; i < argc && i <= NET_INPUT_X_ELEMENTS; ++i)
    x[i - 1] = strtof(argv[i], NULL);

  net_session *session;
  castnn_status status = net_create(NULL, &session);
  if (status == CASTNN_OK)
    status = net_run(session, x, x, y);
  net_destroy(session);
  printf("%d\n", (int)status);
  for (int i = 0; status == CASTNN_OK && i < NET_OUTPUT_Y_ELEMENTS; ++i)
    printf("%.9g\n", y[i]);
  return 0;
}
