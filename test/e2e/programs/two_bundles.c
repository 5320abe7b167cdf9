// Runs the bundles `first` and `second`, with both sessions alive, and prints their outputs.
#include "first.h"
#include "second.h"

#include <stdio.h>

int main(int argc, char **argv) {
  static float x[FIRST_INPUT_X_ELEMENTS], y[FIRST_OUTPUT_Y_ELEMENTS + SECOND_OUTPUT_Y_ELEMENTS];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  first_session *first;
  second_session *second;
  if (!file || fread(x, sizeof x, 1, file) != 1 || first_create(NULL, &first) ||
      second_create(NULL, &second) || first_run(first, x, y) ||
      second_run(second, x, y + FIRST_OUTPUT_Y_ELEMENTS))
    return 1;
  for (size_t i = 0; i < sizeof y / sizeof *y; ++i)
    printf("%.9g\n", y[i]);
  first_destroy(first);
  second_destroy(second);
  return 0;
}
