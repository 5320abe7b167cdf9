// The fused operators that ONNX Runtime's transformer optimiser writes for diffusion models.
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/Normalization.h"

namespace castnn::onnx {
namespace {

/// A vector with a number for each channel of `x`, shaped to broadcast to it. Null stays null.
Expected<Tensor> perChannel(Node &node, const Tensor &x, size_t operand, StringRef role) {
  Tensor vector = TRY(node.conform(node.input(operand), role, {x.size(1)}));
  if (!vector)
    return vector;
  // A model of float16 keeps these in float, and they are not rounded.
  if (vector.elementType() == x.elementType())
    vector.dtype = x.dtype;
  return node.reshape(node.cast(vector, x.dtype), {x.size(1), 1, 1});
}

/// Also SkipGroupNorm, whose second output is the sum that it normalises.
Expected<Results> groupNorm(Node &node) {
  bool channelsLast = node.flag("channels_last", true);
  auto toNchw = [&](const Tensor &x) { return channelsLast ? node.moveAxis(x, 3, 1) : x; };
  auto fromNchw = [&](const Tensor &x) { return channelsLast ? node.moveAxis(x, 1, 3) : x; };
  TRY(expectRank(node.input(0), "the input", 4));
  Tensor x = toNchw(node.input(0));
  int64_t groups = TRY(node.requiredSize("groups"));
  if (!x.size(1).extent && x.dim(1) % groups != 0)
    return makeError("{0} channels do not make {1} groups", x.dim(1), groups);
  node.requireEqual(x.size(1).expr() % groups, 0, "the channels do not make whole groups");

  if (Tensor skip = node.input(3)) {
    if (skip.rank() != 2)
      TRY(expectRank(skip, "the skip", 4));
    skip = skip.rank() == 2 ? node.reshape(skip, skip.sizes() + Sizes{1, 1}) : toNchw(skip);
    x = TRY(plus(node, x, TRY(perChannel(node, x, 4, "the bias"))));
    x = TRY(plus(node, x, skip));
  }
  Tensor scale = TRY(perChannel(node, x, 1, "gamma"));
  Tensor y = TRY(normalize(node, x, {2, groups}, true, scale, TRY(perChannel(node, x, 2, "beta"))));
  if (node.flag("activation"))
    y = node.map(y.dtype, y, [](Val normal) { return normal * sigmoid(normal); });
  return Tensors{fromNchw(y), fromNchw(x)};
}

/// GEGLU: the first half of each row, times the GELU of the second.
Expected<Results> biasSplitGelu(Node &node) {
  TRY(expectRankAtLeast(node.input(0), "the input", 1));
  Tensor x = TRY(plus(node, node.input(0), node.input(1)));
  if (x.size(-1).extent || x.dim(-1) % 2 != 0)
    return makeError("the last size of {0} must be fixed and even", x.str());
  int64_t half = x.dim(-1) / 2;
  Tensors halves = {node.slice(x, x.rank() - 1, 0, half), node.slice(x, x.rank() - 1, half, half)};
  return node.elementwise(x.dtype, halves, [](ArrayRef<Val> in) { return in[0] * gelu(in[1]); });
}

Expected<Results> biasAdd(Node &node) {
  Tensor x = TRY(plus(node, node.input(0), node.input(1)));
  return plus(node, x, TRY(node.conform(node.input(2), "the skip", x.sizes())));
}

constexpr llvm::StringLiteral groupNormAttributes = "activation channels_last epsilon groups";

constexpr Operator operators[] = {
    {"com.microsoft.BiasAdd", 1, "FFF", "", biasAdd},
    {"com.microsoft.BiasSplitGelu", 1, "FF", "", biasSplitGelu, "A fixed last size"},
    {"com.microsoft.GroupNorm", 1, "Fff", groupNormAttributes, groupNorm},
    {"com.microsoft.SkipGroupNorm", 1, "FffF|F", groupNormAttributes, groupNorm},
};

} // namespace

ArrayRef<Operator> diffusionOperators() { return operators; }

} // namespace castnn::onnx
