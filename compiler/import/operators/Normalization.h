// The normalisation that other operators contain.
#pragma once

#include "compiler/import/Operator.h"
#include "compiler/import/operators/Moments.h"

namespace castnn::onnx {

/// Normalises `x` along its `rows`, then scales and shifts it by tensors that broadcast to it;
/// `bias` may be null. `epsilon` is the default of the node's attribute.
Expected<Tensor> normalize(Node &node, const Tensor &x, const NormalizedRows &rows, bool centered,
                           Tensor scale, Tensor bias, double epsilon = 1e-5);

} // namespace castnn::onnx
