/* Given to `castnn verify` with -include and --wrap, this stands for a bundle that refuses shapes
 * for which its model is valid: those whose first size is REFUSED. */
#ifndef __cplusplus
#include "model.h"

castnn_status __real_model_run_tensors(model_session *, const castnn_tensor *, size_t,
                                       castnn_tensor *, size_t);

castnn_status __wrap_model_run_tensors(model_session *session, const castnn_tensor *inputs,
                                       size_t input_count, castnn_tensor *outputs,
                                       size_t output_count) {
  if (inputs[0].dims[0] == REFUSED)
    return CASTNN_SHAPE_MISMATCH;
  return __real_model_run_tensors(session, inputs, input_count, outputs, output_count);
}
#endif
