// Lets a convolution, or a summing pool, add the zeros that a map was adding in front of it.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

template <typename Op>
static void absorb(Op op) {
  Value input = op.getInput();
  Shape shape(shapeOf(input));
  Indices coordinates = domainIndices(shape);
  RootElement padded = throughViews(input, coordinates);
  ReadOp read = soleRead(padded.root.getDefiningOp());
  if (!read || sizesOf(op) || !read.getPadding() ||
      !matchPattern(read.getPadding(), m_AnyZeroFloat()) || elementCount(read.getTensor()) == 0)
    return;

  // Each index that leaves the source must be a shifted spatial coordinate that spans all of it:
  // the op would read what the map had cropped.
  Indices at = applyMap(read.getMap(), padded.indices);
  SmallVector<int64_t> pads(op.getPads());
  Indices shifted = coordinates;
  for (auto [index, size] : llvm::zip_equal(at, shapeOf(read.getTensor()))) {
    if (isInside(index, size))
      continue;
    unsigned dim = index.terms().empty() ? 0 : index.terms().front().atom->id;
    int64_t before = -index.constant();
    auto usesDim = [&](const Index &other) { return other.dependsOn(dim); };
    if (dim == 0 || dim + 1 == shape.size() || !(index == coordinates[dim] - before) ||
        before < 0 || before + size > shape[dim] || llvm::count_if(at, usesDim) != 1)
      return;
    pads[dim - 1] += before;
    shape[dim] = size;
    shifted[dim] = Index::variable(dim, 0, size - 1) + before;
  }

  OpBuilder ir(op);
  Value source =
      GraphBuilder(ir, input.getLoc()).view(read.getTensor(), shape, substitute(at, shifted));
  op->setLoc(joinLocations(padded.root.getLoc(), op.getLoc()));
  op.setPads(pads);
  replaceOperand(op.getInputMutable(), source);
}

void absorbPadding(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    if (auto conv = dyn_cast<ConvOp>(op))
      absorb(conv);
    else if (auto pool = dyn_cast<PoolOp>(op); pool && pool.getCombiner() == Combiner::Sum)
      absorb(pool);
  });
}

} // namespace castnn
