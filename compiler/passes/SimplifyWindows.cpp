// Convolutions and pools whose windows have less to do than they seem to.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Weights.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// On a small map, the outer taps meet nothing but padding at every position.
static void trimTaps(ConvOp conv) {
  Shape shape(shapeOf(conv.getFilter()));
  Shape firstTaps(shape.size(), 0);
  SmallVector<int64_t> pads(conv.getPads());
  for (auto [dim, pad, stride, dilation] :
       llvm::enumerate(pads, conv.getStrides(), conv.getDilations())) {
    int64_t lastStart = (shapeOf(conv)[dim + 1] - 1) * stride - pad;
    int64_t first = std::max<int64_t>(ceilDiv(-lastStart, dilation), 0);
    int64_t end =
        std::min(ceilDiv(shapeOf(conv.getInput())[dim + 1] + pad, dilation), shape[dim + 1]);
    if (first >= end || first * dilation > pad)
      continue;
    firstTaps[dim + 1] = first;
    shape[dim + 1] = end - first;
    pad -= first * dilation;
  }
  if (ArrayRef(shape) == shapeOf(conv.getFilter()))
    return;
  Indices at = domainIndices(shape);
  for (auto [index, first] : llvm::zip_equal(at, firstTaps))
    index += first;
  OpBuilder ir(conv);
  replaceOperand(conv.getFilterMutable(),
                 GraphBuilder(ir, conv.getLoc()).view(conv.getFilter(), shape, at));
  conv.setPads(pads);
}

/// With one position, whose window is the whole input, a convolution is a matmul.
static void convertToMatMul(ConvOp conv) {
  ArrayRef<int64_t> input = shapeOf(conv.getInput());
  ArrayRef<int64_t> output = shapeOf(conv);
  int64_t depth = product(input.drop_front());
  for (auto [pad, dilation, taps] :
       llvm::zip(conv.getPads(), conv.getDilations(), input.drop_front()))
    if (pad != 0 || (dilation != 1 && taps != 1))
      return;
  if (sizesOf(conv) || input.drop_front() != shapeOf(conv.getFilter()).drop_front() ||
      product(output.drop_front().drop_back()) != 1 ||
      conv.getComputedType() != typeOf(conv.getInput()).getElementType())
    return;

  OpBuilder ir(conv);
  GraphBuilder graph(ir, conv.getLoc());
  Value lhs = graph.reshape(conv.getInput(), {input[0], depth});
  Value rhs = graph.transpose(graph.reshape(conv.getFilter(), {output.back(), depth}), {1, 0});
  if (isConstantTensor(rhs) && !rootOffset(rhs).strides(2))
    if (Value dense = foldToConstant(rhs))
      rhs = dense;
  Value result = graph.matmul(lhs, rhs, [&](ElementBuilder &b, Val sum) {
    Indices at(output.size());
    at.front() = b.index(0);
    at.back() = b.index(1);
    return copyScalars(b, conv.getEpilogue().front(), at, sum.get());
  });
  replaceOp(conv, graph.reshape(result, output));
}

/// A pool of one tap only picks elements.
static void convertToMap(PoolOp pool) {
  Indices at = domainIndices(shapeOf(pool));
  for (auto [dim, stride, pad] : llvm::enumerate(pool.getStrides(), pool.getPads()))
    at[dim + 1] = at[dim + 1] * stride - pad;
  if (sizesOf(pool) || product(pool.getWindow()) != 1 || !isInside(at, shapeOf(pool.getInput())) ||
      pool.getComputedType() != typeOf(pool.getInput()).getElementType())
    return;
  OpBuilder ir(pool);
  replaceOp(pool, GraphBuilder(ir, pool.getLoc()).map(shapeOf(pool), [&](ElementBuilder &b) {
    Val element = b.read(pool.getInput(), at);
    return copyScalars(b, pool.getEpilogue().front(), b.indices(), element.get());
  }));
}

void simplifyWindows(func::FuncOp model) {
  forEachOp(model.getBody(), [&](Operation *op) {
    if (!isa<ConvOp, PoolOp>(op) || elementCount(op->getResult(0)) == 0)
      return;
    if (auto pool = dyn_cast<PoolOp>(op))
      return convertToMap(pool);
    trimTaps(cast<ConvOp>(op));
    convertToMatMul(cast<ConvOp>(op));
  });
}

} // namespace castnn
