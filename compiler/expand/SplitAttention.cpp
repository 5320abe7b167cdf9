// Writes an attention as a matmul, a softmax and a matmul.
#include "compiler/expand/SplitAttention.h"

#include "compiler/emit/GraphBuilder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static ProducerOp multiply(OpBuilder &ir, Location location, Value lhs, Value rhs, Region &epilogue,
                           SizesAttr depth = {}) {
  auto type = RankedTensorType::get(domainOf(epilogue), yieldedBy(epilogue)[0].getType());
  auto matmul = MatMulOp::create(ir, location, type, lhs, rhs, /*zero_point=*/nullptr, depth);
  IRMapping mapping;
  epilogue.cloneInto(&matmul.getEpilogue(), mapping);
  return matmul;
}

std::array<ProducerOp, 3> splitAttention(OpBuilder &ir, AttentionOp op) {
  ProducerOp scores = multiply(ir, op.getLoc(), op.getQuery(), op.getKey(), op.getScore());
  Value weights =
      GraphBuilder(ir, op.getLoc()).softmax(scores->getResult(0), [&](ElementBuilder &, Val x) {
        return op.getGuarded() ? select(x != x, x.like(0), x) : x;
      });
  withSizes(weights, op.getSizesAttr());
  return {scores, weights.getDefiningOp<ProducerOp>(),
          multiply(ir, op.getLoc(), weights, op.getValue(), op.getEpilogue(), op.getSizesAttr())};
}

} // namespace castnn
