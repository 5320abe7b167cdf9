// Makes an operator of a function on elements.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

template <Val (*Function)(Val)>
Expected<Results> unary(Node &node) {
  return node.map(node.input(0).dtype, node.input(0), Function);
}

/// Broadcasts the two operands, as the opset says. The result has their type unless one is given.
Expected<Results> applyBinary(Node &node, function_ref<Val(Val, Val)> function,
                              DType result = DType::Undefined);

template <Val (*Function)(Val, Val)>
Expected<Results> binary(Node &node) {
  return applyBinary(node, Function);
}

Val relu(Val x);
Val sigmoid(Val x);
Val softplus(Val x);
Val hardSigmoid(Val x, double alpha, double beta);
Val leakyRelu(Val x, double alpha);
Val elu(Val x, double alpha);
/// With `erf`, and with its approximation by `tanh`.
Val gelu(Val x);
Val geluTanh(Val x);

} // namespace castnn::onnx
