#include "compiler/generate/Shapes.h"

using namespace mlir;

namespace castnn {

bool computesInFloat32(graph::ProducerOp op) {
  return op.getElementRegion().getArgument(0).getType().isF32() &&
         llvm::all_of(op->getOperands(), [](Value operand) {
           return graph::typeOf(operand).getElementType().isF32();
         });
}

template <typename Op>
static ConvShape windowShape(Op op, ArrayRef<int64_t> window) {
  ArrayRef<int64_t> input = graph::shapeOf(op.getInput());
  ArrayRef<int64_t> output = graph::shapeOf(op.getResult());
  ConvShape shape;
  shape.batch = input.front();
  shape.groups = input.back();
  shape.isFloat32 = computesInFloat32(op);
  for (auto [dim, taps] : llvm::enumerate(window))
    shape.dims.push_back({input[dim + 1], output[dim + 1], taps, op.getStrides()[dim],
                          op.getDilations()[dim], op.getPads()[dim]});
  return shape;
}

ConvShape convShapeOf(graph::ConvOp conv) {
  ArrayRef<int64_t> filter = graph::shapeOf(conv.getFilter());
  ConvShape shape = windowShape(conv, filter.drop_front().drop_back());
  shape.groups = static_cast<int64_t>(conv.getGroups());
  shape.inputChannels = filter.back();
  shape.outputChannels = filter.front() / shape.groups;
  shape.hasConstantFilter = isConstantTensor(conv.getFilter());
  return shape;
}

ConvShape convShapeOf(graph::PoolOp pool) { return windowShape(pool, pool.getWindow()); }

} // namespace castnn
