// Checks an operand that holds a number for each position along some axes of another.
#pragma once

#include "compiler/import/Node.h"

namespace castnn::onnx {

/// `TensorBuilder::conform`, except that sizes which depend on the data need only have equal
/// bounds.
inline Expected<Tensor> fitParameter(TensorBuilder &builder, const Tensor &x, StringRef role,
                                     const Sizes &sizes) {
  if (!x || (!x.dependsOnData() && !sizes.dependsOnData()))
    return builder.conform(x, role, sizes);
  TRY(expectShape(x, role, sizes.bounds()));
  return x;
}

} // namespace castnn::onnx
