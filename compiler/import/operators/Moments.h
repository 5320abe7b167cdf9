// Means and variances along axes whose sizes may vary.
#pragma once

#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

struct Moments {
  Tensor mean;
  Tensor variance;
};

/// The mean is corrected by that of the deviations from it, which makes it exact for equal
/// elements. The variance has a pass of its own, so that a large mean does not cancel it.
Moments momentsOf(TensorBuilder &builder, const Tensor &x, ArrayRef<int64_t> axes);

/// The elements that a norm takes together: those along the axes from `axis` on and, with `groups`,
/// those of all the channels in a group.
struct NormalizedRows {
  int64_t axis;
  std::optional<int64_t> groups = std::nullopt;
};

/// In two passes, as `graph.norm` computes them. Unless `centered` the mean is null, and the
/// variance is taken about 0.
Moments momentsOfRows(TensorBuilder &builder, const Tensor &x, const NormalizedRows &rows,
                      bool centered);

} // namespace castnn::onnx
