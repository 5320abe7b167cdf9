/* Given to `castnn verify` with -include and --wrap, this stands for a kernel whose results take on
 * a little of the inputs next to their own, as those of an unguarded Winograd tile do. LEAK is an
 * expression of `own` and `next`, two neighbouring elements of the first input. */
#ifndef __cplusplus
#include "model.h"

castnn_status __real_model_run_tensors(model_session *, const castnn_tensor *, size_t,
                                       castnn_tensor *, size_t);

castnn_status __wrap_model_run_tensors(model_session *session, const castnn_tensor *inputs,
                                       size_t input_count, castnn_tensor *outputs,
                                       size_t output_count) {
  float *values = inputs[0].data;
  for (size_t i = 0; i + 1 < inputs[0].bytes / sizeof(float); ++i) {
    const float own = values[i], next = values[i + 1];
    values[i] = LEAK;
  }
  return __real_model_run_tensors(session, inputs, input_count, outputs, output_count);
}
#endif
