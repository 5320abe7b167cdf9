// Activation functions. None overflows where its result is finite, and all but the two that have a
// threshold keep NaN.
#include "compiler/import/operators/Elementwise.h"

#include <numbers>

namespace castnn::onnx {

Val relu(Val x) { return max(x, 0); }
Val thresholdedRelu(Val x, double alpha) { return select(x > alpha, x, x.like(0)); }
Val sigmoid(Val x) { return 1 / (1 + exp(-x)); }
Val softplus(Val x) { return relu(x) + mathOp("log1p", exp(-abs(x))); }
Val softsign(Val x) { return x / (abs(x) + 1); }
Val hardSigmoid(Val x, double alpha, double beta) {
  return min(max(fma(x, x.like(alpha), x.like(beta)), 0), 1);
}
Val leakyRelu(Val x, double alpha) { return select(x < 0, x * alpha, x); }
Val elu(Val x, double alpha) { return select(x < 0, (exp(x) - 1) * alpha, x); }

Val gelu(Val x) {
  Val half = x * 0.5;
  return half * (erf(x * (1 / std::numbers::sqrt2)) + 1);
}

Val geluTanh(Val x) {
  constexpr double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  Val half = x * 0.5;
  return half * (tanh(x * (x * x * (0.044715 * scale) + scale)) + 1);
}

namespace {

/// An activation that reads attributes.
template <Val (*Function)(Node &, Val)>
Expected<Results> activation(Node &node) {
  return node.map(node.input(0).dtype, node.input(0), [&](Val x) { return Function(node, x); });
}

Val celu(Node &node, Val x) {
  double alpha = node.real("alpha", 1);
  Val positive = max(x, 0);
  return positive + min((exp(x / alpha) - 1) * alpha, 0);
}

Val selu(Node &node, Val x) {
  return elu(x, node.real("alpha", seluAlpha)) * node.real("gamma", seluGamma);
}

Val shrink(Node &node, Val x) {
  double bias = node.real("bias", 0);
  double threshold = node.real("lambd", 0.5);
  Val real = x.isFloat() ? x : convert(x, x.builder().f32());
  Val high = select(real > threshold, real - bias, real.like(0));
  Val shrunk = select(real < -threshold, real + bias, high);
  return x.isFloat() ? shrunk : castElement(shrunk, node.input(0).dtype);
}

Val swish(Node &node, Val x) { return x * sigmoid(x * node.real("alpha", 1)); }
Val eluOf(Node &node, Val x) { return elu(x, node.real("alpha", 1)); }
Val leakyReluOf(Node &node, Val x) { return leakyRelu(x, node.real("alpha", 0.01)); }
Val thresholdedReluOf(Node &node, Val x) { return thresholdedRelu(x, node.real("alpha", 1)); }
Val hardSigmoidOf(Node &node, Val x) {
  return hardSigmoid(x, node.real("alpha", 0.2), node.real("beta", 0.5));
}
Val hardSwish(Val x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); }
Val mish(Val x) { return x * tanh(softplus(x)); }

Val clipByAttributes(Node &node, Val x) {
  if (node.has("min"))
    x = max(x, node.real("min", 0));
  return node.has("max") ? min(x, node.real("max", 0)) : x;
}

Expected<Results> clip(Node &node) {
  Tensor x = node.input(0);
  Tensor least = TRY(node.scalar(1));
  Tensor greatest = TRY(node.scalar(2));
  return node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val element = x.read(b);
    if (least)
      element = max(element, least.read(b));
    return greatest ? min(element, greatest.read(b)) : element;
  });
}

Expected<Results> geluOf(Node &node) {
  bool exact = TRY(node.choice("approximate", {"none", "tanh"})) == "none";
  return exact ? unary<gelu>(node) : unary<geluTanh>(node);
}

Expected<Results> swiglu(Node &node) {
  Tensor gate = node.input(0);
  Tensor value = TRY(node.conform(node.input(1), "the second input", gate.sizes()));
  return node.elementwise(gate.dtype, {gate, value},
                          [&](ArrayRef<Val> in) { return swish(node, in[0]) * in[1]; });
}

Expected<Results> prelu(Node &node) {
  Tensor x = node.input(0);
  Tensor slope = node.input(1);
  // Before opset 7, a vector of slopes goes with the channels.
  if (node.opset() < 7 && slope.rank() == 1)
    while (slope.rank() < x.rank() - 1)
      slope = node.unsqueeze(slope, 1);
  return node.elementwise(x.dtype, {x, slope}, [](ArrayRef<Val> in) {
    Val scaled = in[0] * in[1];
    return select(in[0] < 0, scaled, in[0]);
  });
}

constexpr Operator operators[] = {
    {"Celu", 12, "F", "alpha", activation<celu>},
    {"Clip", 1, "F", "max min", activation<clipByAttributes>},
    {"Clip", 11, "N|NN", "", clip},
    {"Elu", 1, "F", "alpha", activation<eluOf>},
    {"Gelu", 20, "F", "approximate", geluOf},
    {"HardSigmoid", 1, "F", "alpha beta", activation<hardSigmoidOf>},
    {"HardSwish", 14, "F", "", unary<hardSwish>},
    {"LeakyRelu", 1, "F", "alpha", activation<leakyReluOf>},
    {"Mish", 18, "F", "", unary<mish>},
    {"PRelu", 1, "NN", "", prelu},
    {"Relu", 1, "N", "", unary<relu>},
    {"Selu", 1, "F", "alpha gamma", activation<selu>},
    {"Shrink", 9, "N", "bias lambd", activation<shrink>},
    {"Sigmoid", 1, "F", "", unary<sigmoid>},
    {"Softplus", 1, "F", "", unary<softplus>},
    {"Softsign", 1, "F", "", unary<softsign>},
    {"SwiGLU", 28, "FF", "alpha", swiglu},
    {"Swish", 24, "F", "alpha", activation<swish>},
    {"ThresholdedRelu", 1, "F", "alpha", activation<thresholdedReluOf>},
};

} // namespace

ArrayRef<Operator> activationOperators() { return operators; }

} // namespace castnn::onnx
