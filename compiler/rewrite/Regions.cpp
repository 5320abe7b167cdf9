// Rebuilds the scalar regions of an op, and answers questions about their reads.
#include "compiler/rewrite/Regions.h"

#include "compiler/rewrite/Graph.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

void rebuildRegion(Region &region, ArrayRef<Index> at, ReadOverride replaceRead) {
  Block &old = region.front();
  region.push_front(new Block);
  for (BlockArgument argument : old.getArguments())
    region.addArgument(argument.getType(), argument.getLoc());
  ElementBuilder b(region, region.getLoc());
  Val element = copyScalars(b, old, at, region.getArguments(), replaceRead);
  b.yield(element ? ArrayRef(element) : ArrayRef<Val>());
  old.erase();
  removeRedundantOps(region.front());
}

void rebuildRegions(Operation *op, ReadOverride replaceRead) {
  SmallVector<Value> used = tensorsUsedBy(op);
  for (Region &region : op->getRegions())
    if (isScalarRegion(region))
      rebuildRegion(region, domainIndices(domainOf(region)), replaceRead);
  eraseDead(used);
}

void extendElementRegion(ProducerOp op, Epilogue next) {
  Region &region = op.getElementRegion();
  Value element = yieldedBy(region)[0];
  region.front().back().erase();
  ElementBuilder b(region, op.getLoc());
  Val result = next(b, b.wrap(element));
  b.yield(result);
  op->getResult(0).setType(op.getTensorType().clone(result.type()));
}

void changeResultDomain(ProducerOp op, const DomainChange &result, const DomainChange *extents) {
  Value tensor = op->getResult(0);
  RankedTensorType oldType = op.getTensorType();
  SmallVector<Value> used = tensorsUsedBy(op);
  tensor.setType(oldType.clone(result.shape));
  if (auto reduce = dyn_cast<ReduceOp>(*op)) {
    Indices oldExtents = extents ? extents->oldIndices : domainIndices(reduce.getExtents());
    if (extents)
      reduce.setExtents(extents->shape);
    Indices body = domainIndices(domainOf(reduce.getBody()));
    Indices at = result.oldIndices;
    at.append(substitute(oldExtents, ArrayRef(body).drop_front(result.shape.size())));
    rebuildRegion(reduce.getBody(), at);
  }
  rebuildRegion(op.getElementRegion(), result.oldIndices);
  eraseDead(used);

  OpBuilder ir(op->getContext());
  ir.setInsertionPointAfter(op);
  auto view = ViewOp::create(ir, op.getLoc(), oldType, tensor,
                             toMap(op.getContext(), oldType.getRank(), result.newIndices));
  tensor.replaceAllUsesExcept(view, view);
  bypassViews(view);
}

/// Whether leaving dimension `dim` of a view is the same as leaving one dimension of its source.
static bool sharesEdges(ViewOp view, ArrayRef<Index> inSource, unsigned dim) {
  int64_t size = shapeOf(view)[dim];
  int64_t matches = 0;
  for (auto [index, sourceSize] : llvm::zip_equal(inSource, shapeOf(view.getSource()))) {
    if (!index.dependsOn(dim))
      continue;
    if (sourceSize != size || !(index == Index::variable(dim, 0, size - 1)))
      return false;
    ++matches;
  }
  return matches == 1;
}

RootElement throughViewsPadded(Value tensor, ArrayRef<Index> indices) {
  auto view = tensor.getDefiningOp<ViewOp>();
  if (!view)
    return {tensor, Indices(indices)};
  Indices inSource = applyMap(view.getMap(), domainIndices(shapeOf(view)));
  for (auto [dim, index, size] : llvm::enumerate(indices, shapeOf(view)))
    if (!isInside(index, size) && !sharesEdges(view, inSource, dim))
      return {tensor, Indices(indices)};
  return throughViewsPadded(view.getSource(), substitute(inSource, indices));
}

Indices indicesOf(ReadOp read) {
  return applyMap(read.getMap(), domainIndices(domainOf(*enclosingScalarRegion(read))));
}

ReadOp soleRead(Operation *op) {
  auto map = dyn_cast_or_null<MapOp>(op);
  return map ? yieldedBy(map.getBody())[0].getDefiningOp<ReadOp>() : nullptr;
}

std::optional<double> constantOf(Value scalar) {
  if (FloatAttr real; matchPattern(scalar, m_Constant(&real)))
    return real.getValueAsDouble();
  if (APInt whole; matchPattern(scalar, m_ConstantInt(&whole)))
    return static_cast<double>(whole.getSExtValue());
  return std::nullopt;
}

int64_t countScalarOps(Region &region) {
  int64_t count = 0;
  region.walk([&](Operation *op) {
    count += isa<arith::ConstantOp, IndexOp, SizeOp, YieldOp>(op) ? 0 : 1;
  });
  return count;
}

} // namespace castnn
