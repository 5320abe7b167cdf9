// Classifies handwritten digits that the network was not trained on.
#include "digits.h"

#include <stdio.h>

enum { Side = 8, Classes = 10, MaxInk = 16 };

typedef struct {
  unsigned char label;
  unsigned char ink[Side * Side];
} Digit;

static const Digit heldOut[] = {
#include "held_out.inc"
};

static void draw(const Digit *digit) {
  for (int i = 0; i < Side * Side; ++i) {
    char shade = " .:*#"[digit->ink[i] / 4];
    printf("%c%c%s", shade, shade, i % Side == Side - 1 ? "\n" : "");
  }
}

static int mostLikely(const float *probabilities) {
  int best = 0;
  for (int i = 1; i < Classes; ++i)
    if (probabilities[i] > probabilities[best])
      best = i;
  return best;
}

int main(void) {
  digits_session *session;
  castnn_status status = digits_create(NULL, &session);
  int count = sizeof heldOut / sizeof *heldOut, correct = 0;

  for (int k = 0; k < count && status == CASTNN_OK; ++k) {
    float image[Side * Side], probabilities[Classes];
    for (int i = 0; i < Side * Side; ++i)
      image[i] = (float)heldOut[k].ink[i] / MaxInk;
    status = digits_run(session, image, probabilities);
    if (status != CASTNN_OK)
      break;

    int guess = mostLikely(probabilities);
    correct += guess == heldOut[k].label;
    if (k < 2) {
      draw(&heldOut[k]);
      printf("This is a %d (%.0f%% sure).\n\n", guess, 100.0 * probabilities[guess]);
    }
  }

  if (status == CASTNN_OK)
    printf("%d of %d held-out digits are right.\n", correct, count);
  else
    fprintf(stderr, "%s\n", digits_error(session));
  digits_destroy(session);
  return status != CASTNN_OK;
}
