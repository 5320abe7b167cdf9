// Continues a text one character at a time. The LSTM's state is updated in place.
#include "char_lstm.h"

#include <stdio.h>

enum { Alphabet = 128, Hidden = 32, LongestText = 500 };

static int64_t mostLikely(const float *scores) {
  int64_t best = 0;
  for (int i = 1; i < Alphabet; ++i)
    best = scores[i] > scores[best] ? i : best;
  return best;
}

int main(int argc, char **argv) {
  const char *prompt = argc > 1 ? argv[1] : "'Twas";
  char_lstm_session *session;
  castnn_status status = char_lstm_create(NULL, &session);

  float h[Hidden] = {0}, c[Hidden] = {0}, scores[Alphabet] = {0};
  for (int length = 0; length < LongestText && status == CASTNN_OK; ++length) {
    int64_t character = *prompt ? (unsigned char)*prompt++ : mostLikely(scores);
    if (character == 0)
      break;
    putchar((int)character);
    status = char_lstm_run(session, &character, h, c, scores, h, c);
  }

  if (status != CASTNN_OK)
    fprintf(stderr, "%s\n", char_lstm_error(session));
  char_lstm_destroy(session);
  return status != CASTNN_OK;
}
