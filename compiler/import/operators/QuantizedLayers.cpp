// ONNX Runtime's QLinear operators: each is a float operator between a dequantisation and a
// quantisation.
#include "compiler/import/operators/Quantized.h"

namespace castnn::onnx {
namespace {

/// The operand at `index`, whose scale and zero point follow it.
Expected<Tensor> realOperand(Node &node, size_t index) {
  if (!node.input(index))
    return makeError("input {0} is missing", index);
  return dequantize(node, node.input(index), TRY(Quantization::perTensor(node, index + 1)));
}

/// The operator `name` of the default domain, with this node's attributes.
Expected<Tensor> applyReal(Node &node, StringRef name, const Tensors &operands,
                           int64_t opset = newestOpset) {
  Node real = node.withOperands(Results(operands), opset);
  return std::get<Tensor>(TRY(applyOperator(*findOperator(name, opset), real))[0]);
}

/// The result's scale and zero point are operand `first` and the next.
Expected<Results> quantizedResult(Node &node, const Tensor &y, size_t first, DType to) {
  return quantize(node, y, TRY(Quantization::perTensor(node, first)), to);
}

StringRef realName(Node &node) { return node.opType().drop_front(StringRef("QLinear").size()); }

Expected<Results> ofOne(Node &node) {
  Tensor x = TRY(realOperand(node, 0));
  bool isLast = node.flag("channels_last") && x.rank() > 2;
  if (isLast)
    x = node.moveAxis(x, x.rank() - 1, 1);
  // QLinearSoftmax names the opset of its Softmax, but its axis is by default the last in any.
  int64_t opset = node.has("axis") ? node.integer("opset", newestOpset) : newestOpset;
  Tensor y = TRY(applyReal(node, realName(node), {x}, opset));
  return quantizedResult(node, isLast ? node.moveAxis(y, 1, y.rank() - 1) : y, 3,
                         node.input(0).dtype);
}

Expected<Results> ofTwo(Node &node) {
  Tensors operands = {TRY(realOperand(node, 0)), TRY(realOperand(node, 3))};
  return quantizedResult(node, TRY(applyReal(node, realName(node), operands)), 6,
                         node.input(0).dtype);
}

Expected<Results> where(Node &node) {
  Tensors operands = {node.input(0), TRY(realOperand(node, 1)), TRY(realOperand(node, 4))};
  return quantizedResult(node, TRY(applyReal(node, "Where", operands)), 7, node.input(1).dtype);
}

Expected<Results> concat(Node &node) {
  Tensors operands;
  for (size_t first = 2; first < node.operands().size(); first += 3)
    operands.push_back(TRY(realOperand(node, first)));
  return quantizedResult(node, TRY(applyReal(node, "Concat", operands)), 0, node.input(1).dtype);
}

constexpr Operator operators[] = {
    {"com.microsoft.QLinearAdd", 1, "IF|IIFIFI", "", ofTwo},
    {"com.microsoft.QLinearAveragePool", 1, "IF|IFI",
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides", ofOne},
    {"com.microsoft.QLinearConcat", 1, "FIt*", "axis", concat},
    {"com.microsoft.QLinearGlobalAveragePool", 1, "IFIFI", "channels_last", ofOne},
    {"com.microsoft.QLinearLeakyRelu", 1, "IF|IFI", "alpha", ofOne},
    {"com.microsoft.QLinearMul", 1, "IF|IIFIFI", "", ofTwo},
    {"com.microsoft.QLinearSigmoid", 1, "IF|IFI", "", ofOne},
    {"com.microsoft.QLinearSoftmax", 1, "IF|IFI", "axis opset", ofOne},
    {"com.microsoft.QLinearWhere", 1, "BIFIIFIFI", "", where},
};

} // namespace

ArrayRef<Operator> quantizedLayerOperators() { return operators; }

} // namespace castnn::onnx
