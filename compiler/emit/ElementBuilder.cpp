// Builds the inside of a scalar region.
#include "compiler/emit/AffineIndex.h"
#include "compiler/emit/GraphBuilder.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static OpBuilder builderAtEnd(Region &region) {
  Block &block = region.front();
  return block.mightHaveTerminator() ? OpBuilder::atBlockTerminator(&block)
                                     : OpBuilder::atBlockEnd(&block);
}

ElementBuilder::ElementBuilder(Region &region, Location location)
    : Builder(builderAtEnd(region), location) {
  for (auto [dim, size] : llvm::enumerate(domainOf(region)))
    coordinates.push_back(bind(create<IndexOp>(ir().getIndexType(), dim), 0, size - 1));
}

Index ElementBuilder::size(const SizeExpr &size) {
  SizeRange range = size.range();
  if (!range.varies())
    return range.low;
  return bind(create<SizeOp>(ir().getIndexType(), SizesAttr::get(ir().getContext(), {size})),
              range.low, range.high);
}

SmallVector<Value> ElementBuilder::indexValues(ArrayRef<Index> at) {
  return llvm::map_to_vector(at, [&](const Index &index) { return value(index).get(); });
}

Val ElementBuilder::read(Value tensor, ArrayRef<Index> at, Val padding) {
  Type element = typeOf(tensor).getElementType();
  if (padding && typeOf(tensor).getNumElements() == 0)
    return padding;
  auto isAffine = [&](const Index &index) { return index.dependsOnlyOnFirst(coordinates.size()); };
  if (llvm::all_of(at, isAffine))
    return create<ReadOp>(element, tensor, toMap(tensor.getContext(), coordinates.size(), at),
                          isInside(at, shapeOf(tensor)) ? Value() : padding.get());
  auto gather = [&] { return Vals{create<GatherOp>(element, tensor, indexValues(at))}; };
  if (!padding)
    return gather()[0];
  Val holds = boolean(true);
  for (auto [index, size] : llvm::zip_equal(at, shapeOf(tensor)))
    holds = holds & inRange(index, size);
  return branch(holds, gather, [&] { return Vals{padding}; })[0];
}

Val ElementBuilder::readBroadcast(Value tensor) {
  return read(tensor, broadcastIndices(shapeOf(tensor), coordinates));
}

Val ElementBuilder::guard(Val holds, Val value, Fault fault) {
  return create<GuardOp>(value.type(), holds.get(), value.get(), fault)
      .asUnsigned(value.isUnsigned());
}

Val ElementBuilder::load(Value memref, ArrayRef<Index> at) {
  return create<memref::LoadOp>(memref, indexValues(at));
}

void ElementBuilder::store(Val value, Value memref, ArrayRef<Index> at) {
  SmallVector<Value> indices = indexValues(at);
  memref::StoreOp::create(ir(), location(), value.get(), memref, indices);
}

void eraseDeadOps(Block &block) {
  // `Block::walk` would take the block's own ops forward, and so miss chains.
  for (Operation &outer : llvm::make_early_inc_range(llvm::reverse(block)))
    outer.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (isOpTriviallyDead(op))
        op->erase();
    });
}

void ElementBuilder::yield(ArrayRef<Val> values) {
  Block *block = YieldOp::create(ir(), location(), valuesOf(values))->getBlock();
  eraseDeadOps(*block);
}

} // namespace castnn
