// ONNX Runtime's quantised layers that are float operators on dequantised operands.
#include "compiler/import/operators/Delegation.h"
#include "compiler/import/operators/Quantized.h"

namespace castnn::onnx {
namespace {

/// The operand at `index`, whose scale and zero point follow it.
Expected<Tensor> realOperand(Node &node, size_t index) {
  if (!node.input(index))
    return makeError("input {0} is missing", index);
  return dequantize(node, node.input(index), TRY(Quantization::perTensor(node, index + 1)));
}

/// The result's scale and zero point are operand `first` and the next.
Expected<Results> quantizedResult(Node &node, const Tensor &y, size_t first, DType to) {
  return quantize(node, y, TRY(Quantization::perTensor(node, first)), to);
}

StringRef realName(Node &node) { return node.opType().drop_front(StringRef("QLinear").size()); }

Expected<Results> ofOne(Node &node) {
  Tensor x = TRY(realOperand(node, 0));
  // QLinearSoftmax names the opset of its Softmax, but its axis is by default the last in any.
  int64_t opset = node.has("axis") ? node.integer("opset", newestOpset) : newestOpset;
  Tensor y = TRY(resultInLayout(node, node.flag("channels_last"), realName(node), {x}, opset));
  return quantizedResult(node, y, 3, node.input(0).dtype);
}

Expected<Results> ofTwo(Node &node) {
  Tensors operands = {TRY(realOperand(node, 0)), TRY(realOperand(node, 3))};
  return quantizedResult(node, TRY(resultAs(node, realName(node), operands)), 6,
                         node.input(0).dtype);
}

Expected<Results> where(Node &node) {
  Tensors operands = {node.input(0), TRY(realOperand(node, 1)), TRY(realOperand(node, 4))};
  return quantizedResult(node, TRY(resultAs(node, "Where", operands)), 7, node.input(1).dtype);
}

Expected<Results> concat(Node &node) {
  Tensors operands;
  for (size_t first = 2; first < node.operands().size(); first += 3)
    operands.push_back(TRY(realOperand(node, first)));
  return quantizedResult(node, TRY(resultAs(node, "Concat", operands)), 0, node.input(1).dtype);
}

/// An LSTM's weights, from directions x inputs x gates. Their scale is operand `first`, with one
/// number for each direction or for each of its gates, and their zero point is the next.
Expected<Tensor> lstmWeights(Node &node, size_t index, size_t first) {
  TRY(expectRank(node.input(index), "the weights", 3));
  Tensor codes = node.moveAxis(node.input(index), 2, 1);
  auto spread = [&](Tensor numbers) {
    while (numbers.rank() < 3)
      numbers = node.unsqueeze(numbers, numbers.rank());
    return node.broadcastTo(numbers, codes.sizes());
  };
  Tensor scale = TRY(spread(node.input(first)));
  return dequantize(node, codes, {scale, TRY(spread(node.input(first + 1)))});
}

/// The input is rounded to uint8 here, and the hidden state by each step.
Expected<Results> dynamicQuantizeLstm(Node &node) {
  if (node.operands().size() < 12 ||
      !llvm::all_of(node.inputs(8), std::mem_fn(&Tensor::operator bool)))
    return makeError("it needs the scales and the zero points of W and R");
  Tensors operands = node.inputs();
  operands.resize(8);
  operands[0] = roundDynamically(node, node.input(0));
  operands[1] = TRY(lstmWeights(node, 1, 8));
  operands[2] = TRY(lstmWeights(node, 2, 10));
  return applyAs(node, "LSTM", operands);
}

Expected<Results> embedLayerNormalization(Node &node) {
  // The three embeddings, gamma and beta; their scales follow the mask, and then their zero points.
  constexpr size_t first = 2;
  constexpr size_t count = 5;
  Tensors operands = node.inputs();
  operands.resize(first + count + 1);
  for (size_t index = first; index < first + count; ++index) {
    if (!operands[index])
      continue;
    Quantization how{TRY(node.scalar(index + count + 1)), TRY(node.scalar(index + 2 * count + 1))};
    if (!how.scale)
      return makeError("input {0} has no scale", index);
    operands[index] = dequantize(node, operands[index], how);
  }
  return applyAs(node, "com.microsoft.EmbedLayerNormalization", operands);
}

constexpr Operator operators[] = {
    {"com.microsoft.DynamicQuantizeLSTM", 1, "Fii|FiFFFFiFi",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget",
     dynamicQuantizeLstm},
    {"com.microsoft.QEmbedLayerNormalization", 1, "|iiiiiiiiFFFFFiiiii", "epsilon mask_index_type",
     embedLayerNormalization},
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
