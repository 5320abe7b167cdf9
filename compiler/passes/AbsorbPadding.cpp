// Lets a convolution, or a summing pool, add the zeros that a map was adding in front of it.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// The read of a map that gives it or zero. Each choice of zero from some size on, along a spatial
/// dimension, lowers one of the `ends` of the window's input.
static ReadOp readBehindChoices(const RootElement &padded, ArrayRef<Index> coordinates,
                                SizeExprs &ends) {
  auto map = padded.root.getDefiningOp<MapOp>();
  Value element = map ? yieldedBy(map.getBody())[0] : nullptr;
  if (!map || !element.getDefiningOp<arith::SelectOp>())
    return soleRead(padded.root.getDefiningOp());
  ArrayRef<Index> spatial = coordinates.drop_front().drop_back();
  while (auto choice = element.getDefiningOp<arith::SelectOp>()) {
    auto less = choice.getCondition().getDefiningOp<arith::CmpIOp>();
    auto index = less ? less.getLhs().getDefiningOp<IndexOp>() : nullptr;
    auto end = less ? less.getRhs().getDefiningOp<SizeOp>() : nullptr;
    if (!index || !end || less.getPredicate() != arith::CmpIPredicate::slt ||
        !matchPattern(choice.getFalseValue(), m_AnyZeroFloat()) ||
        llvm::count(spatial, padded.indices[index.getDim()]) != 1)
      return nullptr;
    SizeExpr &own = ends[llvm::find(spatial, padded.indices[index.getDim()]) - spatial.begin()];
    own = min(own, end.getSize());
    element = choice.getTrueValue();
  }
  return element.getDefiningOp<ReadOp>();
}

template <typename Op>
static void absorb(Op op) {
  Value input = op.getInput();
  Shape shape(shapeOf(input));
  Indices coordinates = domainIndices(shape);
  RootElement padded = throughViews(input, coordinates);
  Box limits = limitsOf(op);
  SizeExprs ends;
  for (const Box::Axis &axis : limits.axes())
    ends.push_back(axis.size);
  ReadOp read = readBehindChoices(padded, coordinates, ends);
  if (!read || !read.getPadding() || !matchPattern(read.getPadding(), m_AnyZeroFloat()) ||
      elementCount(read.getTensor()) == 0)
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
    ends[dim - 1] = clamp(ends[dim - 1] - before, 0, size);
    shifted[dim] = Index::variable(dim, 0, size - 1) + before;
  }

  // A window has no constant end but its input's bound.
  for (auto [end, bound] : llvm::zip_first(ends, llvm::drop_begin(shape)))
    if (!end.varies() && end != bound)
      return;

  OpBuilder ir(op);
  Value source =
      GraphBuilder(ir, input.getLoc()).view(read.getTensor(), shape, substitute(at, shifted));
  op->setLoc(joinLocations(padded.root.getLoc(), op.getLoc()));
  op.setPads(pads);
  op.setSizesAttr(varyingSizes(op.getContext(), ends));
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
