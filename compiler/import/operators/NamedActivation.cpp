// The table of activations by name.
#include "compiler/import/operators/NamedActivation.h"

#include "compiler/import/operators/Elementwise.h"

#include <cmath>

namespace castnn::onnx {

static constexpr NamedActivation knownActivations[] = {
    {"Sigmoid", [](Val x, double, double) { return sigmoid(x); }},
    {"Tanh", [](Val x, double, double) { return tanh(x); }},
    {"Relu", [](Val x, double, double) { return relu(x); }},
    {"Softsign", [](Val x, double, double) { return softsign(x); }},
    {"Softplus", [](Val x, double, double) { return softplus(x); }},
    {"HardSwish", [](Val x, double, double) { return x * hardSigmoid(x, 1.0 / 6, 0.5); }},
    {"Affine", [](Val x, double a, double b) { return x * a + b; }, 1, 0},
    {"ScaledTanh", [](Val x, double a, double b) { return tanh(x * b) * a; }, 1, 1},
    {"ParametricSoftplus", [](Val x, double a, double b) { return softplus(x * b) * a; }, 1, 1},
    {"HardSigmoid", hardSigmoid, 0.2, 0.5},
    {"Clip", [](Val x, double a, double b) { return min(max(x, a), b); }, -HUGE_VAL, HUGE_VAL},
    {"LeakyRelu", [](Val x, double a, double) { return leakyRelu(x, a); }, 0.01},
    {"ThresholdedRelu", [](Val x, double a, double) { return thresholdedRelu(x, a); }, 1},
    {"Elu", [](Val x, double a, double) { return elu(x, a); }, 1},
    {"Selu", [](Val x, double a, double b) { return elu(x, a) * b; }, seluAlpha, seluGamma},
};

Expected<NamedActivation> NamedActivation::find(StringRef name) {
  for (const NamedActivation &known : knownActivations)
    if (name.equals_insensitive(known.name))
      return known;
  return makeError("there is no activation '{0}'", name);
}

Expected<Tensor> activate(Node &node, const Tensor &x) {
  if (node.text("activation").empty())
    return x;
  if (!isFloat(x.dtype))
    return makeError("an activation needs floats, but the result is {0}", x.str());
  NamedActivation activation = TRY(NamedActivation::find(node.text("activation")));
  ArrayRef<float> parameters = node.reals("activation_params");
  for (std::optional<double> *parameter : {&activation.alpha, &activation.beta}) {
    if (!*parameter)
      continue;
    if (parameters.empty())
      return makeError("'activation_params' has too few numbers for {0}", activation.name);
    *parameter = parameters.consume_front();
  }
  return activation.apply(node, x);
}

} // namespace castnn::onnx
