// Reads the memory plan back from the IR.
#include "compiler/memory/Placement.h"

#include "compiler/emit/Views.h"
#include "compiler/memory/FusedGroups.h"
#include "compiler/memory/Planes.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static PlaceAttr densePlace(MemorySpace space, int64_t index, Value tensor) {
  MLIRContext *context = tensor.getContext();
  return PlaceAttr::get(context, space, index, 0,
                        DenseI64ArrayAttr::get(context, denseStrides(shapeOf(tensor))));
}

PlaceAttr placeOf(Value root) {
  root = outsideGroup(root);
  if (!root)
    return nullptr;
  if (auto result = dyn_cast<OpResult>(root)) {
    auto places = result.getOwner()->getAttrOfType<ArrayAttr>(placesAttrName);
    return places ? dyn_cast<PlaceAttr>(places[result.getResultNumber()]) : nullptr;
  }
  auto argument = cast<BlockArgument>(root);
  if (auto loop = dyn_cast<LoopOp>(argument.getOwner()->getParentOp()))
    return placeOf(loop.getResult(argument.getArgNumber()));
  auto model = cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (StateAttr state = inputState(model, argument.getArgNumber()))
    return densePlace(MemorySpace::State, state.getIndex(), root);
  if (auto places = model.getArgAttrOfType<ArrayAttr>(argument.getArgNumber(), placesAttrName))
    return cast<PlaceAttr>(places[0]);
  return densePlace(MemorySpace::Input, argument.getArgNumber(), root);
}

PlaceAttr placeOfResult(OpOperand &returned) {
  unsigned number = returned.getOperandNumber();
  if (StateAttr state = outputState(returned.getOwner()->getParentOp(), number))
    return densePlace(MemorySpace::State, state.getIndex(), returned.get());
  return densePlace(MemorySpace::Output, number, returned.get());
}

Shape storedStrides(Value root) {
  PlaceAttr place = placeOf(root);
  return place ? Shape(place.getStrides().asArrayRef()) : naturalStrides(root);
}

Buffer bufferOf(Value root, Operation *model) {
  PlaceAttr place = placeOf(root);
  if (place.getSpace() == MemorySpace::Input)
    if (std::optional<int64_t> output = stateOutputOf(model, place.getIndex()))
      return {MemorySpace::Output, *output};
  return {place.getSpace(), place.getIndex()};
}

int64_t bufferStartOf(Value root) {
  root = outsideGroup(root);
  PlaceAttr place = placeOf(root);
  if (place.getSpace() != MemorySpace::Arena)
    return 0;
  if (auto argument = dyn_cast<BlockArgument>(root))
    root = argument.getOwner()->getParentOp()->getResult(argument.getArgNumber());
  auto starts = root.getDefiningOp()->getAttrOfType<DenseI64ArrayAttr>(bufferStartsAttrName);
  return starts ? starts[cast<OpResult>(root).getResultNumber()] : place.getOffset();
}

ElementAddress addressOf(Value tensor, ArrayRef<Index> indices) {
  auto [root, at] = throughViews(tensor, indices);
  if (auto constant = root.getDefiningOp<ConstantOp>())
    return {root, nullptr, constant, linearize(at, shapeOf(root))};
  PlaceAttr place = placeOf(root);
  assert(place && "memory has not been planned");
  return {root, place, nullptr, dot(at, place.getStrides().asArrayRef())};
}

} // namespace castnn
