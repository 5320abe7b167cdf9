// The convolutions and GEMMs into which ONNX Runtime's optimiser has put their neighbours. They are
// taken apart here, and fused again by the passes like any others.
#include "compiler/import/operators/Delegation.h"
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/NamedActivation.h"
#include "compiler/import/operators/Window.h"

namespace castnn::onnx {
namespace {

template <bool ChannelsLast>
Expected<Results> fusedConv(Node &node) {
  Tensor y = TRY(
      resultInLayout(node, ChannelsLast, "Conv", {node.input(0), node.input(1), node.input(2)}));
  Tensor residual = TRY(node.conform(node.input(3), "the residual", y.sizes()));
  return activate(node, TRY(plus(node, y, residual)));
}

Expected<Results> fusedGemm(Node &node) {
  Tensor y = TRY(resultAs(node, "Gemm", node.inputs()));
  if (node.text("activation").empty())
    return y;
  NamedActivation activation = TRY(NamedActivation::find(node.text("activation")));
  activation.alpha = node.real("activation_alpha", activation.alpha.value_or(0));
  activation.beta = node.real(activation.name == "Selu" ? "activation_gamma" : "activation_beta",
                              activation.beta.value_or(0));
  return activation.apply(node, y);
}

/// `side` is "A" or "B". With `transBatch` the first axis holds the rows, and precedes the batch.
Expected<Tensor> arranged(Node &node, Tensor x, const std::string &side) {
  if (node.flag("transBatch" + side)) {
    TRY(expectRankAtLeast(x, side + " with 'transBatch" + side + "'", 3));
    x = node.moveAxis(x, 0, x.rank() - 2);
  }
  bool transposes = node.flag("trans" + side) && x.rank() > 1;
  return transposes ? node.moveAxis(x, x.rank() - 1, x.rank() - 2) : x;
}

Expected<Results> fusedMatMul(Node &node) {
  Tensor lhs = TRY(arranged(node, node.input(0), "A"));
  Tensor y = TRY(node.matmul(lhs, TRY(arranged(node, node.input(1), "B"))));
  double alpha = node.real("alpha", 1);
  return alpha == 1 ? y : node.map(y.dtype, y, [&](Val x) { return x * alpha; });
}

Expected<Results> gemmFastGelu(Node &node) {
  Tensor y = TRY(node.matmul(node.input(0), node.input(1)));
  return applyAs(node, "com.microsoft.FastGelu", {y, node.input(2)});
}

constexpr Operator operators[] = {
    {"com.microsoft.FusedConv", 1, "FF|FF", fusedConvAttributes, fusedConv<false>},
    {"com.microsoft.FusedGemm", 1, "FF|F",
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
     fusedGemm},
    {"com.microsoft.FusedMatMul", 1, "FF", "alpha transA transB transBatchA transBatchB",
     fusedMatMul},
    {"com.microsoft.GemmFastGelu", 1, "FF|F", "", gemmFastGelu},
    {"com.microsoft.NhwcFusedConv", 1, "FF|FF", fusedConvAttributes, fusedConv<true>},
    {"com.microsoft.TransposeMatMul", 1, "FF", "alpha transA transB", fusedMatMul},
};

} // namespace

ArrayRef<Operator> fusedLayerOperators() { return operators; }

} // namespace castnn::onnx
