// Hands a node to another row of the table, which checks the operands as it would its own.
#include "compiler/import/operators/Delegation.h"

namespace castnn::onnx {

Expected<Results> applyAs(Node &node, StringRef name, const Tensors &operands, int64_t opset) {
  llvm::SmallVector<Datum> given;
  for (const Tensor &operand : operands)
    given.push_back(operand ? Datum(operand) : Datum());
  Node other = node.withOperands(std::move(given), opset);
  return applyOperator(*findOperator(name, opset), other);
}

Expected<Tensor> resultAs(Node &node, StringRef name, const Tensors &operands, int64_t opset) {
  return std::get<Tensor>(TRY(applyAs(node, name, operands, opset))[0]);
}

Expected<Tensor> resultInLayout(Node &node, bool channelsLast, StringRef name, Tensors operands,
                                int64_t opset) {
  int64_t last = operands[0].rank() - 1;
  if (!channelsLast || last < 2)
    return resultAs(node, name, operands, opset);
  operands[0] = node.moveAxis(operands[0], last, 1);
  return node.moveAxis(TRY(resultAs(node, name, operands, opset)), 1, last);
}

Expected<Results> asStandard(Node &node) { return applyAs(node, node.opType(), node.inputs()); }

} // namespace castnn::onnx
