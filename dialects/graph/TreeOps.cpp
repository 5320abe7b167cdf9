#include "dialects/graph/TreeOps.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "dialects/graph/TreeOps.cpp.inc"

using namespace mlir;

namespace castnn::graph {

LogicalResult TreesOp::verify() {
  Type word = typeOf(getKeys()).getElementType();
  if (typeOf(getNodes()).getElementType() != word || shapeOf(getNodes())[1] != 2 ||
      getColumnBits() >= word.getIntOrFloatBitWidth())
    return emitOpError("needs nodes of two words of its keys' type, with room for the columns");
  const int64_t shape[] = {shapeOf(getKeys())[0], getGroupCount() * getLeafWidth()};
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError("needs a result of rows x (groups * the width of its weights)");
  Region &epilogue = getEpilogue();
  auto yield =
      dyn_cast_if_present<YieldOp>(epilogue.front().empty() ? nullptr : &epilogue.front().back());
  if (epilogue.getNumArguments() != 1 ||
      epilogue.getArgument(0).getType() != typeOf(getWeights()).getElementType() || !yield ||
      yield.getValues().getTypes() != TypeRange(getType().getElementType()))
    return emitOpError("needs an epilogue from its weights' type to its result's");
  return success();
}

} // namespace castnn::graph
