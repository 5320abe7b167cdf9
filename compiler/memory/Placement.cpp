// Reads the memory plan back from the IR.
#include "compiler/memory/Placement.h"

#include "compiler/emit/Views.h"
#include "compiler/memory/FusedGroups.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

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
  MLIRContext *context = root.getContext();
  return PlaceAttr::get(context, MemorySpace::Input, argument.getArgNumber(), 0,
                        DenseI64ArrayAttr::get(context, denseStrides(shapeOf(root))));
}

Shape storedStrides(Value root) {
  PlaceAttr place = placeOf(root);
  return place ? Shape(place.getStrides().asArrayRef()) : denseStrides(shapeOf(root));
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
