// Finds the ops and tensors of a band, and takes unsafe bands apart.
#include "compiler/memory/Bands.h"

#include "compiler/memory/Placement.h"
#include "compiler/rewrite/Graph.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static Operation *neighbour(Operation *op, bool later) {
  do
    op = later ? op->getNextNode() : op->getPrevNode();
  while (isa_and_present<ViewOp, ConstantOp>(op));
  return op;
}

Operation *nextComputation(Operation *op) { return neighbour(op, /*later=*/true); }

SmallVector<Operation *> bandOf(Operation *op) {
  SmallVector<Operation *> band = {op};
  Attribute number = op->getDiscardableAttr(bandAttrName);
  if (!number)
    return band;
  for (bool later : {false, true})
    for (Operation *other = neighbour(op, later);
         other && other->getDiscardableAttr(bandAttrName) == number;
         other = neighbour(other, later))
      band.insert(later ? band.end() : band.begin(), other);
  return band;
}

bool staysInBand(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!op || !op->hasAttr(bandAttrName))
    return false;
  SmallVector<Operation *> band = bandOf(op);
  // A reduction in a band reads its input back from where that is stored.
  return op != band.back() && allUses(tensor, [&](OpOperand &use) {
           Operation *user = tensorOpOf(use.getOwner());
           return llvm::is_contained(band, user) && !isa<ReduceOp>(user);
         });
}

SmallVector<Value> storedResultsOf(Operation *op) {
  SmallVector<Value> results;
  for (Operation *member : bandOf(op))
    llvm::append_range(results, member->getResults());
  llvm::erase_if(results, staysInBand);
  return results;
}

SmallVector<Value> tensorsUsedByBand(Operation *op) {
  SmallVector<Operation *> band = bandOf(op);
  llvm::SmallSetVector<Value, 8> tensors;
  for (Operation *member : band)
    for (Value tensor : tensorsUsedBy(member))
      if (!llvm::is_contained(band, rootOf(tensor).getDefiningOp()))
        tensors.insert(tensor);
  return tensors.takeVector();
}

/// The buffer that holds `root`, where an input that is state counts as its output.
static std::pair<Space, int64_t> bufferOf(Value root, func::FuncOp model) {
  PlaceAttr place = placeOf(root);
  if (place.getSpace() == Space::Input)
    if (auto output = model.getArgAttrOfType<IntegerAttr>(place.getIndex(), stateAttrName))
      return {Space::Output, output.getInt()};
  return {place.getSpace(), place.getIndex()};
}

static bool writesWhatItReads(ArrayRef<Operation *> band, func::FuncOp model) {
  SmallVector<std::pair<Space, int64_t>> written;
  for (Operation *op : band)
    written.push_back(bufferOf(op->getResult(0), model));
  return llvm::any_of(tensorsUsedByBand(band.front()), [&](Value tensor) {
    return !isConstantTensor(tensor) &&
           llvm::is_contained(written, bufferOf(rootOf(tensor), model));
  });
}

void dissolveUnsafeBands(func::FuncOp model) {
  llvm::MapVector<Attribute, SmallVector<Operation *>> bands;
  forEachOp(model.getBody(), [&](Operation *op) {
    if (Attribute number = op->getDiscardableAttr(bandAttrName))
      bands[number].push_back(op);
  });
  for (const SmallVector<Operation *> &band : llvm::make_second_range(bands))
    if (bandOf(band.front()) != band || writesWhatItReads(band, model))
      for (Operation *op : band)
        op->removeDiscardableAttr(bandAttrName);
}

} // namespace castnn
