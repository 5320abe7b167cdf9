// Classifies digits on a Cortex-M4 with no operating system, threads or heap.
#include "board.h"
#include "digits.h"

enum { Pixels = 64, Classes = 10, MaxInk = 16 };

static const struct {
  unsigned char label;
  unsigned char ink[Pixels];
} heldOut[] = {
#include "../digits/held_out.inc"
};

// All the memory that the model uses, the session included.
static unsigned char workspace[DIGITS_WORKSPACE_BYTES];

/// Returns the digit, or -1 on failure.
static int classify(digits_session *session, const unsigned char *ink) {
  float image[Pixels], probabilities[Classes];
  for (int i = 0; i < Pixels; ++i)
    image[i] = (float)ink[i] / MaxInk;
  if (digits_run(session, image, probabilities) != CASTNN_OK)
    return -1;
  int best = 0;
  for (int digit = 1; digit < Classes; ++digit)
    best = probabilities[digit] > probabilities[best] ? digit : best;
  return best;
}

int main(void) {
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.workspace = workspace;
  options.workspace_bytes = sizeof workspace;
  digits_session *session;
  if (digits_create(&options, &session) != CASTNN_OK) {
    print(digits_error(session));
    return 1;
  }

  unsigned count = sizeof heldOut / sizeof *heldOut, correct = 0;
  for (unsigned k = 0; k < count; ++k)
    correct += classify(session, heldOut[k].ink) == heldOut[k].label;
  digits_destroy(session);

  printNumber(correct);
  print(" of ");
  printNumber(count);
  print(" held-out digits are right.\n");
  return 0;
}
