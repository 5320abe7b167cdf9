// Usage: draws SEED THREADS RUNS. Writes the outputs of each run of `net`, which has no inputs, to
// the file `drawn`.
#include "net.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  FILE *file = fopen("drawn", "wb");
  if (argc != 4 || !file)
    return 2;
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.seed = strtoull(argv[1], NULL, 10);
  options.threads = atoi(argv[2]);
  net_session *session = NULL;
  castnn_status status = net_create(&options, &session);

  const size_t count = net_info()->output_count;
  castnn_tensor *outputs = calloc(count, sizeof *outputs);
  for (size_t k = 0; k < count; ++k) {
    outputs[k].bytes = net_info()->outputs[k].max_bytes;
    outputs[k].data = malloc(outputs[k].bytes);
  }
  for (int run = 0; run < atoi(argv[3]) && status == CASTNN_OK; ++run) {
    status = net_run_tensors(session, NULL, 0, outputs, count);
    for (size_t k = 0; k < count; ++k)
      fwrite(outputs[k].data, 1, outputs[k].bytes, file);
  }
  fputs(net_error(session), stderr);
  net_destroy(session);
  return status != CASTNN_OK || fclose(file) != 0;
}
