// Says where the rows, terms and columns of a product lie in the operands of a conv or a matmul.
#include "targets/opencl/generate/Contraction.h"

#include "compiler/generate/ScalarRegion.h"
#include "targets/opencl/generate/ByteWords.h"
#include "targets/opencl/generate/Layers.h"
#include "targets/opencl/generate/Winograd.h"

using namespace mlir;

namespace castnn::opencl {

Contraction::Contraction(PlanBuilder &plan, graph::ProducerOp op)
    : plan(plan), op(op), conv(dyn_cast<graph::ConvOp>(*op)), left(op->getOperand(0)),
      right(op->getOperand(1)), layer(layerOf(op)), sumType(sumTypeFor(op.getComputedType())),
      firstBlock(plan.steps().getInsertionBlock()) {}

Weights Contraction::packEarly(function_ref<HostTensor()> makeTensor) {
  const OpBuilder::InsertionGuard guard(plan.steps());
  plan.steps().setInsertionPointToStart(firstBlock);
  return {plan, makeTensor()};
}

Indices Contraction::rightIndices(const Index &batch, const Index &term,
                                  const Index &column) const {
  const ArrayRef<int64_t> shape = graph::shapeOf(right);
  if (conv) {
    Indices at = {batch * layer.product.columns + column};
    at.append(delinearize(term, shape.drop_front()));
    return at;
  }
  Indices at = delinearize(batch, shape.take_front(batchRank(right)));
  at.resize(shape.size() - 2, 0);
  at.append({term, column});
  return at;
}

Indices Contraction::resultIndices(const Index &batch, const Index &row,
                                   const Index &column) const {
  const ArrayRef<int64_t> shape = op.getTensorType().getShape();
  const size_t rank = conv ? 0 : batchRank(right);
  Indices at = delinearize(conv ? 0 : batch, shape.take_front(rank));
  at.append(delinearize(row, shape.drop_front(rank).drop_back()));
  at.push_back(conv ? batch * layer.product.columns + column : column);
  return at;
}

Val Contraction::loadLeft(KernelBuilder &k, const Index &batch, const Index &row, const Index &term,
                          Lanes lanes) const {
  const IntegerAttr zeroPoint = graph::zeroPointOf(op);
  const Index first = layer.takesWords ? term * bytesPerWord : term;
  Indices at = resultIndices(batch, row, 0);
  auto elementAt = [&](const Index &further) {
    Indices moved = at;
    moved.back() += further;
    return k.at(left, moved);
  };
  auto load = [&] {
    return layer.takesWords ? loadWords(zeroPoint, elementAt, lanes)
                            : loadInput(op, elementAt(lanes.index()), sumType, lanes);
  };
  if (!conv) {
    at.back() = first;
    return load();
  }
  const ArrayRef<int64_t> filter = graph::shapeOf(right).drop_front();
  const Indices tap = delinearize(first, filter);
  Val inside = k.boolean(true);
  for (size_t dim = 0; dim + 1 < filter.size(); ++dim) {
    Index &position = at[dim + 1];
    position = position * conv.getStrides()[dim] + tap[dim] * conv.getDilations()[dim] -
               conv.getPads()[dim];
    inside = inside & k.inRange(position, graph::shapeOf(left)[dim + 1]);
  }
  at.back() = batch * filter.back() + tap.back();
  const Val padding = layer.takesWords ? paddingWord(k, zeroPoint) : k.integer(0, sumType);
  return loadIf(inside, load, broadcast(padding, lanes.width));
}

SmallVector<Sums> Contraction::corrected(KernelBuilder &k, const Part &part,
                                         ArrayRef<Sums> all) const {
  SmallVector<Sums> result(all);
  if (!part.corrections)
    return result;
  const auto corrections = part.corrections.bind(k);
  for (Sums &sums : result) {
    const Index vector = k.min(sums.column / vectorLanes, (part.columns - 1) / vectorLanes);
    sums.values =
        sums.values + corrections({sums.batch, vector * vectorLanes}).loadVector(wholeVector);
  }
  return result;
}

RightLoader Contraction::rightLoader(KernelBuilder &k, const Part &part) const {
  const Lanes lanes = wholeVector;
  if (part.narrow)
    return
        [narrow = part.narrow->in(k)](const Index &batch, const Index &term, const Index &column) {
          return narrow.load(batch, term, column);
        };
  if (part.weights)
    return [=, this, packed = part.weights.bind(k)](const Index &batch, const Index &term,
                                                    const Index &column) {
      return loadAs(packed({batch, term, column + lanes.index()}), sumType, lanes);
    };
  return [=, this, &k](const Index &batch, const Index &term, const Index &column) {
    auto at = [&](const Index &j) { return k.at(right, rightIndices(batch, term, j)); };
    if (part.columns % vectorLanes == 0)
      return loadAs(at(column + lanes.index()), sumType, lanes);
    Vals values;
    for (int64_t lane = 0; lane < vectorLanes; ++lane)
      values.push_back(loadAs(at(k.min(column + lane, part.columns - 1)), sumType));
    return vectorOf(values);
  };
}

void Contraction::writeResults(KernelBuilder &k, const Part &part, ArrayRef<Sums> all) const {
  const Lanes lanes = wholeVector;
  const int64_t rows = layer.product.rows;
  auto exists = [&](const Sums &sums) {
    return k.less(sums.row, rows) & k.less(sums.column, part.columns);
  };
  auto indicesOf = [&](const Sums &sums, const Index &lane) {
    return resultIndices(sums.batch, sums.row, sums.column + part.first + lane);
  };
  if (part.columns % vectorLanes != 0) {
    for (const Sums &sums : all) {
      const Pointer values = k.array("values", sumType, vectorLanes);
      values.storeVector(sums.values, lanes);
      k.when(exists(sums), [&] {
        k.loop({"lane", 0, k.min(vectorLanes, Index(part.columns) - sums.column)},
               [&](const Index &lane) {
                 storeSums(k, op, indicesOf(sums, lane), (values + lane).load());
               });
      });
    }
    return;
  }
  Region &epilogue = op.getElementRegion();
  // The answer depends on the columns: some may lie inside a padded tensor, and others beyond it.
  auto takesVectors = [&](const Sums &sums) {
    return canVectorize(epilogue, indicesOf(sums, lanes.index()));
  };
  if (op.getComputedType() != sumType || !llvm::all_of(all, takesVectors)) {
    for (const Sums &sums : all)
      k.when(exists(sums),
             [&] { storeSums(k, op, indicesOf(sums, lanes.index()), sums.values, lanes); });
    return;
  }
  // All epilogues come before the first store, so that their loads are in flight together.
  Vals results;
  for (const Sums &sums : all) {
    auto finish = [&] {
      const Indices at = indicesOf(sums, lanes.index());
      return broadcast(emitRegion(k, epilogue, at, sums.values.get(), lanes), lanes.width);
    };
    const Type stored = VectorType::get(lanes.width, op.getTensorType().getElementType());
    results.push_back(loadIf(exists(sums), finish,
                             stored == sums.values.type() ? sums.values : k.integer(0, stored)));
  }
  for (const auto &[sums, result] : llvm::zip_equal(all, results))
    k.when(exists(sums),
           [&] { k.at(op->getResult(0), indicesOf(sums, lanes.index())).store(result, lanes); });
}

const std::vector<Contraction::Part> &Contraction::directParts() {
  if (!parts.empty())
    return parts;
  const ProductShape &shape = layer.product;
  if (!isPacked(right, shape))
    return parts = {{0, shape.columns}};
  const int64_t width = layer.partColumns ? layer.partColumns : shape.columns;
  for (int64_t first = 0; first < shape.columns; first += width) {
    const int64_t columns = std::min(width, shape.columns - first);
    auto indices = [&](const Index &batch, const Index &term, const Index &column) {
      return rightIndices(batch, term, column + first);
    };
    Part &part = parts.emplace_back(Part{first, columns});
    const PanelLayout layout = {shape.batch, shape.depth, columns, roundUp(columns, vectorLanes)};
    if (narrowAttrOf(right)) {
      part.narrow.emplace(right, layout, indices, wholeVector);
    } else if (layer.takesWords) {
      const WordWeights packed(
          pack({right, shape.batch, shape.depth * bytesPerWord, columns, indices}),
          graph::zeroPointOf(op));
      part.weights = packEarly([&] { return packed.words; });
      part.corrections = packEarly([&] { return packed.corrections; });
    } else {
      part.weights =
          packEarly([&] { return pack({right, shape.batch, shape.depth, columns, indices}); });
    }
  }
  return parts;
}

void Contraction::add(const Variant &variant, bool withFallbacks) {
  std::vector<Tile> tiles = {variant.schedule.tile};
  if (withFallbacks)
    llvm::append_range(tiles, fallbacksOf(variant.schedule.tile));
  if (const int64_t side = variant.winogradTile) {
    Weights &weights = winogradWeights[side];
    if (!weights && !layer.hasNarrowFilter)
      weights = packEarly([&] { return transformFilter(conv, side); });
    return addWinograd(plan, conv, weights, variant, tiles);
  }
  for (const Part &part : directParts()) {
    Product product{op->getName().stripDialect(), layer.product, sumType};
    product.shape.columns = part.columns;
    product.takesWords = layer.takesWords;
    product.left = [&](KernelBuilder &k) {
      return [&](const Index &batch, const Index &row, const Index &term, Lanes lanes) {
        return loadLeft(k, batch, row, term, lanes);
      };
    };
    product.right = [&](KernelBuilder &k) { return rightLoader(k, part); };
    product.result = [&](KernelBuilder &k) {
      return [&](ArrayRef<Sums> all) { writeResults(k, part, corrected(k, part, all)); };
    };
    addProduct(plan, op, product, tiles, variant.schedule.splits);
  }
}

} // namespace castnn::opencl
