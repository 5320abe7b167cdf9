#include "compiler/generate/AttentionSelection.h"

#include "compiler/evaluate/SplitAttention.h"
#include "compiler/generate/Backend.h"
#include "compiler/generate/Shapes.h"
#include "compiler/memory/Placement.h"

using namespace mlir;

namespace castnn {

constexpr StringLiteral fused = "attention";

AttentionShape attentionShapeOf(graph::AttentionOp op) {
  ArrayRef<int64_t> query = graph::shapeOf(op.getQuery());
  ArrayRef<int64_t> value = graph::shapeOf(op.getValue());
  return {product(query.drop_back(2)), query.end()[-2], value.end()[-2], query.back(),
          value.back()};
}

void selectAttention(graph::AttentionOp op, StringRef obstacle,
                     function_ref<void(Operation *)> select) {
  if (!computesInFloat32(op))
    obstacle = "the operands are not float32";
  else if (hasEmptyOperand(op))
    obstacle = "an operand is empty";
  else if (isConstantTensor(op.getKey()) && isConstantTensor(op.getValue()))
    obstacle = "products pack constant keys and values ahead of time";
  if (obstacle.empty())
    return recordSelection(op, fused);

  OpBuilder ir(op);
  auto [scores, weights, mixed] = splitAttention(ir, op);
  op->replaceAllUsesWith(mixed);
  op.erase();
  for (Operation *part : {scores, weights, mixed})
    select(part);
  recordSelection(weights, selectedAlgorithm(weights), Rejection(fused, obstacle));
}

} // namespace castnn
