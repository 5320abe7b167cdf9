// Reads wines from standard input, each a cultivar and 13 measurements, and classifies them.
#include "wine.h"

#include <stdio.h>

enum { Features = 13, Cultivars = 3 };

static int readWine(int *cultivar, float *features) {
  int complete = scanf("%d", cultivar) == 1;
  for (int i = 0; i < Features && complete; ++i)
    complete = scanf("%f", &features[i]) == 1;
  return complete;
}

int main(void) {
  wine_session *session;
  castnn_status status = wine_create(NULL, &session);
  int count = 0, right = 0, cultivar;
  float features[Features], probabilities[Cultivars];

  while (status == CASTNN_OK && readWine(&cultivar, features)) {
    int64_t label;
    status = wine_run(session, features, &label, probabilities);
    if (status != CASTNN_OK)
      break;
    right += label == cultivar;
    if (count++ < 3)
      printf("Cultivar %d, by %.0f%% of the trees.\n", (int)label, 100.0 * probabilities[label]);
  }

  if (status == CASTNN_OK)
    printf("The C program gets %d of %d held-out wines right.\n", right, count);
  else
    fprintf(stderr, "%s\n", wine_error(session));
  wine_destroy(session);
  return status != CASTNN_OK;
}
