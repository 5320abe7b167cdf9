// Functions on elements that several families share, and the way to make an operator of one.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

template <Val (*Function)(Val)>
Expected<Results> unary(Node &node) {
  return node.map(node.input(0).dtype, node.input(0), Function);
}

/// Those of an operator with two operands, before opset 7.
constexpr llvm::StringLiteral broadcastAttributes = "axis broadcast";

/// Broadcasts the two operands, as the opset says. The result has their type unless one is given.
Expected<Results> applyBinary(Node &node, function_ref<Val(Val, Val)> function,
                              DType result = DType::Undefined);

template <Val (*Function)(Val, Val)>
Expected<Results> binary(Node &node) {
  return applyBinary(node, Function);
}

/// `x` plus a tensor that broadcasts to it; `x` itself if that is null.
Expected<Tensor> plus(TensorBuilder &builder, const Tensor &x, const Tensor &addend);

constexpr double seluAlpha = 1.6732632423543772;
constexpr double seluGamma = 1.0507009873554805;

Val relu(Val x);
Val thresholdedRelu(Val x, double alpha);
Val sigmoid(Val x);
Val softplus(Val x);
Val softsign(Val x);
Val hardSigmoid(Val x, double alpha, double beta);
Val leakyRelu(Val x, double alpha);
Val elu(Val x, double alpha);
/// With `erf`, and with its approximation by `tanh`.
Val gelu(Val x);
Val geluTanh(Val x);

} // namespace castnn::onnx
