// The experimental operators that ONNX dropped in opset 10, and that old files still hold.
#include "compiler/import/operators/Delegation.h"
#include "compiler/import/operators/NamedActivation.h"

namespace castnn::onnx {
namespace {

Expected<Results> namedActivation(Node &node) {
  NamedActivation activation = TRY(NamedActivation::find(node.opType()));
  activation.alpha = node.real("alpha", activation.alpha.value_or(0));
  activation.beta = node.real("beta", activation.beta.value_or(0));
  return activation.apply(node, node.input(0));
}

Expected<Results> scale(Node &node) {
  return node.map(node.input(0).dtype, node.input(0),
                  [&](Val x) { return x * node.real("scale", 1); });
}

Expected<Results> imageScaler(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRank(x, "the input", 4));
  auto shifts = llvm::to_vector_of<double>(node.reals("bias"));
  if (shifts.empty())
    return scale(node);
  Tensor bias = TRY(
      node.conform(node.floatConstant(x.dtype, std::ssize(shifts), shifts), "'bias'", {x.size(1)}));
  return node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val scaled = x.read(b) * node.real("scale", 1);
    return scaled + bias.read(b, b.index(1));
  });
}

/// `border` is left, top, right and bottom. `scale`, a height and a width, overrides the last two.
Expected<Results> crop(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRank(x, "the input", 4));
  Shape border = TRY(node.sizes("border", 4, 0));
  Shape kept = TRY(node.sizes("scale", 2, 0));
  for (int64_t axis : {2, 3}) {
    int64_t first = border[3 - axis];
    SizeExpr rest = x.size(axis).expr() - first;
    SizeExpr length = node.integers("scale").empty() ? rest - border[5 - axis] : kept[axis - 2];
    SizeExpr margin = min(length, rest - length);
    if (margin.max() < 0)
      return makeError("the crop does not fit the input {0}", node.input(0).str());
    node.requireMargin(margin, "the crop does not fit the input");
    x = node.slice(x, axis, first, node.sizeOf(length));
  }
  return x;
}

Expected<Results> dynamicSlice(Node &node) { return applyAs(node, "Slice", node.inputs()); }

constexpr Operator operators[] = {
    {"Affine", 1, "F", "alpha beta", namedActivation},
    {"Crop", 1, "T", "border scale", crop},
    {"DynamicSlice", 1, "Tii|i", "", dynamicSlice, "Constant `axes`"},
    {"ImageScaler", 1, "F", "bias scale", imageScaler},
    {"ParametricSoftplus", 1, "F", "alpha beta", namedActivation},
    {"Scale", 1, "F", "scale", scale},
    {"ScaledTanh", 1, "F", "alpha beta", namedActivation},
};

} // namespace

ArrayRef<Operator> experimentalOperators() { return operators; }

} // namespace castnn::onnx
