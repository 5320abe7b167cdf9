// Strings, labels and metadata through the C API, in a workspace of the caller's.
#include "expect.h"

#define IS(string, literal)                                                                        \
  ((string).size == sizeof(literal) - 1 && !memcmp((string).data, literal, sizeof(literal) - 1))

static void checkMetadata(void) {
  const castnn_model_metadata *about = net_metadata();
  assert(IS(about->producer_name, "maker */") && IS(about->graph_name, "g"));
  assert(IS(about->graph_description, "") && IS(about->description, "line\n\"two\" \\"));
  assert(IS(about->domain, "org.example") && about->version == INT64_MIN);
  assert(about->property_count == 4 && IS(about->properties[0].key, ""));
  assert(IS(net_metadata_value("bytes"), "a\0\377?\?/\n#error"));
  assert(IS(net_metadata_value("empty"), "") && net_metadata_value("empty").data);
  assert(!net_metadata_value("byte").data && !net_metadata_value(NULL).data);
  const castnn_string alphabet = net_metadata_value("alphabet");
  assert(alphabet.size == 90000 && strlen(alphabet.data) == alphabet.size);
  assert(!strcmp(alphabet.data + alphabet.size - 6, "\351\233\252'\"\n"));
}

int main(void) {
  checkMetadata();
  static const char *const names[NET_OUTPUT_BY_NAME_LABEL_COUNT] = NET_OUTPUT_BY_NAME_LABELS;
  static const int64_t numbers[] = NET_OUTPUT_BY_NUMBER_LABELS;
  assert(!strcmp(names[1], "*/\"") && numbers[0] == INT64_MIN && numbers[1] == 7);

  static unsigned char workspace[NET_WORKSPACE_BYTES];
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.workspace = workspace;
  options.workspace_bytes = sizeof workspace;
  assert(net_create(&options, &session) == CASTNN_OK);

  // The second string is only the start of its text.
  castnn_string x[NET_INPUT_X_ELEMENTS] = {{NULL, 0}, {"cats", 3}, {"emu", 3}}, y[3];
  assert(sizeof x == NET_INPUT_X_BYTES && net_info()->outputs[0].max_bytes == sizeof y);
  float byName[6], byNumber[6];
  WORKS(net_run(session, x, y, byName, byNumber));
  assert(!strcmp(y[0].data, "missing") && !strcmp(y[1].data, "cat"));
  assert(y[2].data == x[2].data && y[2].size == 3);
  assert(byName[2] == 1 && byName[3] == 0 && byNumber[4] == 0);

  castnn_tensor input = {x, sizeof x - 1, CASTNN_STRING, 1, {3}};
  castnn_tensor outputs[3] = {
      {y, sizeof y, 0, 0, {0}}, {byName, 24, 0, 0, {0}}, {byNumber, 24, 0, 0, {0}}};
  FAILS(net_run_tensors(session, &input, 1, outputs, 3), CASTNN_BUFFER_TOO_SMALL, "input 'x'");
  input.bytes = sizeof x;
  WORKS(net_run_tensors(session, &input, 1, outputs, 3));
  assert(outputs[0].dtype == CASTNN_STRING);
  input.dtype = CASTNN_INT32;
  FAILS(net_run_tensors(session, &input, 1, outputs, 3), CASTNN_TYPE_MISMATCH, "have string");
  x[0].size = 1;
  FAILS(net_run(session, x, y, byName, byNumber), CASTNN_INVALID_ARGUMENT, "string 0 is null");
  net_destroy(session);
  return 0;
}
