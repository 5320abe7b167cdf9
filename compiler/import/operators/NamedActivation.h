// The activations that an attribute names, as in a recurrent layer or a fused convolution.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

struct NamedActivation {
  /// With its default parameters. The name may be in any case.
  static Expected<NamedActivation> find(StringRef name);

  Val operator()(Val x) const { return function(x, alpha.value_or(0), beta.value_or(0)); }
  Tensor apply(TensorBuilder &builder, const Tensor &x) const {
    return builder.map(x.dtype, x, *this);
  }

  llvm::StringLiteral name;
  Val (*function)(Val, double alpha, double beta);
  /// The parameters that it has.
  std::optional<double> alpha;
  std::optional<double> beta;
};

/// Applies what the attributes `activation` and `activation_params` say, if anything.
Expected<Tensor> activate(Node &node, const Tensor &x);

} // namespace castnn::onnx
