#include "compiler/generate/Shapes.h"

#include "compiler/evaluate/NarrowData.h"
#include "compiler/rewrite/Sensitivity.h"

using namespace mlir;

namespace castnn {

static bool takesPairs(Operation *op) {
  return isa<graph::ConvOp, graph::MatMulOp>(op) &&
         graph::typeOf(op->getOperand(0)).getElementType().isBF16() &&
         narrowAttrOf(op->getOperand(1));
}

bool computesInFloat32(graph::ProducerOp op) {
  return op.getComputedType().isF32() &&
         llvm::all_of(op->getOperands().drop_front(takesPairs(op) ? 1 : 0), [](Value operand) {
           return graph::typeOf(operand).getElementType().isF32();
         });
}

bool hasEmptyOperand(Operation *op) {
  return llvm::any_of(op->getOperands(), [](Value operand) { return elementCount(operand) == 0; });
}

int64_t distinctBytes(Value tensor) {
  int64_t elements = std::min(elementCount(tensor), elementCount(graph::rootOf(tensor)));
  if (graph::NarrowAttr narrow = narrowAttrOf(tensor))
    return ceilDiv(elements * NarrowData::of(narrow).bitsPerCode(), 8);
  return elements * graph::elementBytes(graph::typeOf(tensor).getElementType());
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
  shape.hasNarrowFilter = narrowAttrOf(conv.getFilter()) != nullptr;
  shape.takesPairs = takesPairs(conv);
  shape.mustBeExact = isExact(conv);
  shape.hasConstantFilter = isConstantTensor(conv.getFilter());
  return shape;
}

ConvShape convShapeOf(graph::PoolOp pool) { return windowShape(pool, pool.getWindow()); }

} // namespace castnn
