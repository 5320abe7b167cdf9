// Runs the bundle `net`, of one float input and output, with nothing but standard C.
//
// usage: [ONLY_TARGET=NAME] portable INPUT OUTPUT [WEIGHTS]
// Prints the status, the target, the error and the targets passed over, one after another.
#include "net.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  const castnn_model_info *info = net_info();
  const size_t inputBytes = info->inputs[0].max_bytes, outputBytes = info->outputs[0].max_bytes;
  float *input = malloc(inputBytes), *output = calloc(outputBytes, 1);
  FILE *from = fopen(argv[1], "rb"), *to = fopen(argv[2], "wb");
  if (!from || !to || fread(input, 1, inputBytes, from) != inputBytes)
    return 2;

  castnn_options options = CASTNN_OPTIONS_INIT;
  options.threads = 3;
  options.target = getenv("ONLY_TARGET");
  options.weights_path = argc > 3 ? argv[3] : NULL;
  net_session *session;
  castnn_status status = net_create(&options, &session);
  for (int run = 0; run < 3 && status == CASTNN_OK; ++run)
    status = net_run(session, input, output);
  printf("%d\n%s\n%s\n%s\n", (int)status, net_target(session), net_error(session),
         net_passed_over(session));
  net_destroy(session);

  fwrite(output, 1, outputBytes, to);
  free(input);
  free(output);
  return fclose(from) || fclose(to);
}
