// Usage: speak PHONEME_LIST PHONEMES OUTPUT.wav [SEED]
#include "voice.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SampleRate = 22050, MostPhonemes = 512, MostIds = VOICE_INPUT_INPUT_ELEMENTS };

static struct {
  long id;
  char text[16];
} phonemes[MostPhonemes];
static int phonemeCount;

static int64_t ids[MostIds];
static int64_t idCount;

static void fail(const char *problem, const char *detail) {
  fprintf(stderr, "speak: %s: %s\n", problem, detail);
  exit(1);
}

static void readPhonemes(const char *path) {
  FILE *file = fopen(path, "r");
  if (!file)
    fail("cannot read", path);
  while (phonemeCount < MostPhonemes && fscanf(file, "%ld%*c%15[^\n]", &phonemes[phonemeCount].id,
                                               phonemes[phonemeCount].text) == 2)
    ++phonemeCount;
  fclose(file);
}

/// Appends the phoneme with which `text` starts, and gives the rest.
static const char *addPhoneme(const char *text) {
  if (idCount == MostIds)
    fail("the line is too long at", text);
  for (int k = 0; k < phonemeCount; ++k) {
    const size_t length = strlen(phonemes[k].text);
    if (strncmp(text, phonemes[k].text, length) == 0) {
      ids[idCount++] = phonemes[k].id;
      return text + length;
    }
  }
  fail("the voice has no phoneme for the start of", text);
  return NULL;
}

/// Piper marks both ends, and puts a blank between any two phonemes.
static void addLine(const char *text) {
  for (addPhoneme("^"); addPhoneme("_"), *text;)
    text = addPhoneme(text);
  addPhoneme("$");
}

/// Mono PCM of 16 bits. Like a bundle, this needs a little-endian machine.
static void writeWav(const char *path, const float *samples, uint32_t count) {
  const struct {
    char riff[4];
    uint32_t bytes;
    char waveAndFormat[8];
    uint32_t formatBytes;
    uint16_t encoding, channels;
    uint32_t rate, bytesPerSecond;
    uint16_t bytesPerSample, bits;
    char data[4];
    uint32_t dataBytes;
  } header = {"RIFF",     36 + (2 * count), "WAVEfmt ", 16, 1,      1,
              SampleRate, 2 * SampleRate,   2,          16, "data", 2 * count};
  FILE *file = fopen(path, "wb");
  if (!file)
    fail("cannot write", path);
  fwrite(&header, sizeof header, 1, file);
  for (uint32_t k = 0; k < count; ++k) {
    const int16_t sample = (int16_t)lrintf(samples[k] * INT16_MAX);
    fwrite(&sample, sizeof sample, 1, file);
  }
  if (ferror(file) || fclose(file) != 0)
    fail("cannot write", path);
}

int main(int argc, char **argv) {
  if (argc < 4 || argc > 5)
    fail("usage", "speak PHONEME_LIST PHONEMES OUTPUT.wav [SEED]");
  readPhonemes(argv[1]);
  addLine(argv[2]);

  // The noise in the sound, the length of the phonemes, and the noise in that.
  static float scales[] = {0.667F, 1, 0.8F};
  static float samples[VOICE_OUTPUT_OUTPUT_ELEMENTS];
  const castnn_tensor inputs[] = {{ids, sizeof ids, CASTNN_INT64, 2, {1, idCount}},
                                  {&idCount, sizeof idCount, CASTNN_INT64, 1, {1}},
                                  {scales, sizeof scales, CASTNN_FLOAT32, 1, {3}}};
  castnn_tensor audio = {.data = samples, .bytes = sizeof samples};

  castnn_options options = CASTNN_OPTIONS_INIT;
  options.seed = argc == 5 ? strtoull(argv[4], NULL, 10) : 0;
  voice_session *session = NULL;
  if (voice_create(&options, &session) != CASTNN_OK ||
      voice_run_tensors(session, inputs, 3, &audio, 1) != CASTNN_OK)
    fail("the voice failed", voice_error(session));
  voice_destroy(session);

  const uint32_t count = (uint32_t)audio.dims[audio.rank - 1];
  writeWav(argv[3], samples, count);
  printf("%s: %.2f seconds\n", argv[3], (double)count / SampleRate);
  return 0;
}
