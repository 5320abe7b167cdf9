// Fuses every map that can be, in one walk from the inputs to the outputs.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Fusion.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// Each step may make `op` the only user of one more tensor. In `x * sigmoid(x)` the product joins
/// the sigmoid, which is then alone in using `x`, and joins the op that gives it.
static void fuse(Operation *op) {
  if (!bypassViews(op))
    return;
  while (true) {
    auto map = dyn_cast<MapOp>(op);
    if (ProducerOp producer = map ? mergeIntoProducer(map) : nullptr)
      op = producer;
    else if (!inlineMaps(op))
      return;
  }
}

void fuseMaps(func::FuncOp model) { forEachOp(model.getBody(), fuse); }

} // namespace castnn
