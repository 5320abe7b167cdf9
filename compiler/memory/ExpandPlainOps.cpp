// Lowers the heavy ops that have no fast algorithm to the primitives.
#include "compiler/expand/Expand.h"
#include "compiler/memory/MemoryPasses.h"
#include "compiler/rewrite/Graph.h"
#include "dialects/graph/Planar.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

void expandPlainOps(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    if (!isHeavyOp(op) || algorithmOf(op) != Algorithm::Plain)
      return;
    op->removeAttr(planarAttrName);
    // The record of the selection stays with the op that gives the result.
    DictionaryAttr selection = op->getDiscardableAttrDictionary();
    expandInPlace(cast<ProducerOp>(op)).back()->setDiscardableAttrs(selection);
  });
}

} // namespace castnn
