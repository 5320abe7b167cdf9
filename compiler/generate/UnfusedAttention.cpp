#include "compiler/generate/UnfusedAttention.h"

#include "compiler/evaluate/SplitAttention.h"

using namespace mlir;

namespace castnn {

void selectUnfused(graph::AttentionOp op, StringRef reason,
                   function_ref<void(Operation *)> select) {
  OpBuilder ir(op);
  auto [scores, weights, mixed] = splitAttention(ir, op);
  op->replaceAllUsesWith(mixed);
  op.erase();
  for (Operation *part : {scores, weights, mixed})
    select(part);
  recordSelection(weights, selectedAlgorithm(weights), Rejection(fusedAttention, reason));
}

} // namespace castnn
