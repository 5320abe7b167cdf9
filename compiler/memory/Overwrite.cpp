// Compares the addresses that an op reads with those that it writes.
#include "compiler/memory/Overwrite.h"

#include "compiler/rewrite/Regions.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static Index byteOffset(Value tensor, ArrayRef<Index> indices, PlaceAttr place) {
  return dot(indices, place.getStrides().asArrayRef()) *
             elementBytes(typeOf(tensor).getElementType()) +
         place.getOffset();
}

bool liesAt(Value tensor, PlaceAttr rootPlace, PlaceAttr place) {
  Indices indices = domainIndices(shapeOf(tensor));
  return byteOffset(tensor, throughViews(tensor, indices).indices, rootPlace) ==
         byteOffset(tensor, indices, place);
}

bool mayOverwrite(OpResult result, PlaceAttr place, Value root, PlaceAttr rootPlace) {
  if (elementBytes(typeOf(result).getElementType()) != elementBytes(typeOf(root).getElementType()))
    return false;
  Operation *op = result.getOwner();
  auto producer = dyn_cast<ProducerOp>(op);
  auto isSafe = [&](OpOperand &use) {
    if (use.getOwner() == op) {
      bool isOwnInit =
          isa<RoutineOp, LoopOp>(op) && use.getOperandNumber() == result.getResultNumber();
      return (isOwnInit || isa<SoftmaxOp, NormOp>(op)) && liesAt(use.get(), rootPlace, place);
    }
    auto read = dyn_cast<ReadOp>(use.getOwner());
    return read && producer && enclosingScalarRegion(read) == &producer.getElementRegion() &&
           byteOffset(root, throughViews(use.get(), indicesOf(read)).indices, rootPlace) ==
               byteOffset(result, domainIndices(shapeOf(result)), place);
  };
  WalkResult walked = op->walk([&](Operation *inner) {
    for (OpOperand &use : inner->getOpOperands())
      if (rootOf(use.get()) == root && !isSafe(use))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return !walked.wasInterrupted();
}

} // namespace castnn
