// Puts a product's tiled kernels into a choice, and adds up split sums.
#include "targets/opencl/generate/Product.h"

using namespace mlir;

namespace castnn::opencl {

PartialSums::PartialSums(PlanBuilder &plan, const ProductShape &shape, Type type, int64_t splits)
    : shape(shape), splits(splits),
      buffer(plan.exchange().reserve("sums", type, product(layout()))) {}

Shape PartialSums::layout() const {
  return {splits * shape.batch, shape.rows, roundUp(shape.columns, vectorLanes)};
}

Val PartialSums::load(const Pointer &bound, const Index &batch, const Index &row,
                      const Index &column, Lanes lanes) const {
  Val total;
  for (int64_t split = 0; split < splits; ++split) {
    const Index at = linearize({batch + split * shape.batch, row, column}, layout());
    const Val part = (bound + at).load(lanes);
    total = total ? total + part : part;
  }
  return total;
}

static void addTiles(PlanBuilder &plan, Operation *op, const Product &product, ArrayRef<Tile> tiles,
                     int64_t splits) {
  addChoice(plan, tiles.size(),
            [&](size_t number) { addTileKernel(plan, op, product, {tiles[number], splits}); });
}

void addPartialProduct(PlanBuilder &plan, Operation *op, const Product &product,
                       ArrayRef<Tile> tiles, const PartialSums &partial) {
  Product toExchange = product;
  toExchange.result = [&](KernelBuilder &k) {
    return [&k, memory = partial.bind(k), layout = partial.layout()](ArrayRef<Sums> all) {
      for (const Sums &sums : all)
        k.when(k.less(sums.row, layout[1]) & k.less(sums.column, layout[2]), [&] {
          (memory + linearize({sums.batch, sums.row, sums.column}, layout))
              .storeVector(sums.values, wholeVector);
        });
    };
  };
  addTiles(plan, op, toExchange, tiles, partial.splits);
}

void addProduct(PlanBuilder &plan, Operation *op, const Product &product, ArrayRef<Tile> tiles,
                int64_t splits) {
  if (splits == 1)
    return addTiles(plan, op, product, tiles, 1);
  const ExchangeArea::Scope scope = plan.exchange().scope();
  const PartialSums partial(plan, product.shape, product.sumType, splits);
  addPartialProduct(plan, op, product, tiles, partial);

  const Lanes lanes = wholeVector;
  const Shape items = {product.shape.batch, product.shape.rows,
                       ceilDiv(product.shape.columns, vectorLanes)};
  KernelBuilder k(plan, op, "add_splits");
  launchItems(k, castnn::product(items), [&](const Index &item) {
    const Indices at = delinearize(item, items);
    const Index column = at[2] * vectorLanes;
    const Val total = partial.load(partial.bind(k), at[0], at[1], column + lanes.index(), lanes);
    product.result(k)(Sums{at[0], at[1], column, total});
  });
}

} // namespace castnn::opencl
