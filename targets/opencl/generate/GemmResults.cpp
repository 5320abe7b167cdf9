// Runs the epilogue of a conv or a matmul on a work-item's accumulators, and stores the results.
#include "compiler/generate/ScalarRegion.h"
#include "compiler/rewrite/Regions.h"
#include "targets/opencl/generate/GemmLayer.h"
#include "targets/opencl/generate/MmaLayers.h"
#include "targets/opencl/generate/Packs.h"
#include "targets/opencl/generate/VectorForms.h"

using namespace mlir;

namespace castnn::opencl {

Indices GemmLayer::resultStart(KernelBuilder &k, const Part &part,
                               const Accumulators &accumulators) const {
  const Index batch = positionIn(k, live.batch, accumulators.batch);
  return resultIndices(batch, positionIn(k, live.rows, accumulators.row),
                       accumulators.column + part.first);
}

SmallVector<Accumulators> GemmLayer::corrected(KernelBuilder &k, const Part &part,
                                               ArrayRef<Accumulators> all) const {
  SmallVector<Accumulators> result(all);
  if (!part.corrections)
    return result;
  const auto corrections = part.corrections.bind(k);
  for (Accumulators &accumulators : result) {
    const Index vector = k.min(accumulators.column / vectorLanes, (part.columns - 1) / vectorLanes);
    const Index batch = positionIn(k, live.batch, accumulators.batch);
    accumulators.values =
        accumulators.values + corrections({batch, vector * vectorLanes}).loadVector(wholeVector);
  }
  return result;
}

void GemmLayer::writeResults(KernelBuilder &k, const Part &part, ArrayRef<Accumulators> all) const {
  const Lanes lanes = wholeVector;
  const Index rows = k.size(countOf(live.rows)), columns = k.size(liveColumnsOf(part));
  auto exists = [&](const Accumulators &accumulators) {
    return k.less(accumulators.row, rows) & k.less(accumulators.column, columns);
  };
  // Outside the branches below, each row is divided by a run's sizes only once.
  llvm::DenseMap<const Accumulators *, Indices> starts;
  for (const Accumulators &accumulators : all)
    starts[&accumulators] = resultStart(k, part, accumulators);
  auto indicesOf = [&](const Accumulators &accumulators, const Index &lane) {
    Indices at = starts.at(&accumulators);
    at.back() += lane;
    return at;
  };
  if (part.columns % vectorLanes != 0) {
    for (const Accumulators &accumulators : all) {
      const Pointer values = k.array("values", accumulatorType, vectorLanes);
      values.storeVector(accumulators.values, lanes);
      k.when(exists(accumulators), [&] {
        k.loop({"lane", 0, k.min(vectorLanes, columns - accumulators.column)},
               [&](const Index &lane) {
                 storeAccumulators(k, op, indicesOf(accumulators, lane), (values + lane).load());
               });
      });
    }
    return;
  }
  Region &epilogue = op.getElementRegion();
  // The answer depends on the columns: some may lie inside a padded tensor, and others beyond it.
  auto takesVectors = [&](const Accumulators &accumulators) {
    return hasVectorForms(epilogue, indicesOf(accumulators, lanes.index()));
  };
  if (op.getComputedType() != accumulatorType || !llvm::all_of(all, takesVectors)) {
    for (const Accumulators &accumulators : all)
      k.when(exists(accumulators), [&] {
        storeAccumulators(k, op, indicesOf(accumulators, lanes.index()), accumulators.values,
                          lanes);
      });
    return;
  }
  // All epilogues come before the first store, so that their loads are in flight together.
  Vals results;
  for (const Accumulators &accumulators : all) {
    auto finish = [&] {
      const Indices at = indicesOf(accumulators, lanes.index());
      return broadcast(emitRegion(k, epilogue, at, accumulators.values.get(), lanes), lanes.width);
    };
    const Type stored = VectorType::get(lanes.width, op.getTensorType().getElementType());
    results.push_back(
        loadIf(exists(accumulators), finish,
               stored == accumulators.values.type() ? accumulators.values : k.integer(0, stored)));
  }
  for (const auto &[accumulators, result] : llvm::zip_equal(all, results))
    k.when(exists(accumulators), [&] {
      k.at(op->getResult(0), indicesOf(accumulators, lanes.index())).store(result, lanes);
    });
}

/// `index` if that is below `limit`, and else `first`, which must be.
static Index orFirst(KernelBuilder &k, const Index &index, const Index &limit, const Index &first) {
  if (index.max() < limit.min())
    return index;
  return k.bind(select(k.less(index, limit), k.value(index), k.value(first)), 0, limit.max() - 1);
}

// With a branch around each epilogue, a lane would wait for its loads one after another. So results
// outside the matrix run the epilogue at the lane's own first row or column, which only it writes.
void GemmLayer::writeWarpResults(KernelBuilder &k, const Part &part,
                                 ArrayRef<Accumulators> all) const {
  Region &epilogue = op.getElementRegion();
  if (part.columns % vectorLanes != 0 || op.getComputedType() != accumulatorType ||
      containsOp<graph::GuardOp>(op))
    return writeResults(k, part, all);
  const bool hasPairs = all.size() > 1 && all[1].column == all[0].column + vectorLanes &&
                        part.columns % (2 * vectorLanes) == 0;
  const int64_t together = hasPairs ? 2 : 1, width = together * vectorLanes;
  const Index rows = k.size(countOf(live.rows)), runs = k.size(ceilDiv(liveColumnsOf(part), width));
  auto exists = [&](const Accumulators &accumulators) {
    return k.less(accumulators.row, rows) & k.less(accumulators.column / width, runs);
  };
  k.when(exists(all.front()), [&] {
    SmallVector<Indices> places;
    for (Accumulators moved : all) {
      moved.row = orFirst(k, moved.row, rows, all.front().row);
      moved.column = orFirst(k, moved.column / width, runs, all.front().column / width) * width +
                     moved.column % width;
      places.push_back(resultStart(k, part, moved));
      places.back().back() += wholeVector.index();
    }
    if (!llvm::all_of(places, [&](const Indices &at) { return hasVectorForms(epilogue, at); }))
      return writeResults(k, part, all);
    Vals results;
    for (const auto &[accumulators, at] : llvm::zip_equal(all, places))
      results.push_back(broadcast(
          emitRegion(k, epilogue, at, accumulators.values.get(), wholeVector), vectorLanes));
    for (size_t first = 0; first < all.size(); first += together)
      k.when(exists(all[first]), [&] {
        Indices at = places[first];
        if (!hasPairs)
          return k.at(op->getResult(0), at).store(results[first], wholeVector);
        at.back() = inLane(at.back(), 0);
        storePacked(k.at(op->getResult(0), at), ArrayRef(results).slice(first, together));
      });
  });
}

void GemmLayer::prefetchShortcuts(KernelBuilder &k, const Part &part, TileGroup &group) const {
  constexpr int64_t lineBytes = 128;
  for (graph::ReadOp read : shortcutsOf(op))
    group.forEachPiece(lineBytes / graph::elementBytes(read.getType()), [&](const Index &row,
                                                                            const Index &column) {
      const Indices at = resultIndices(group.batchPosition, row, column + part.first);
      k.at(read.getTensor(), applyMap(read.getMap(), at)).prefetch();
    });
}

} // namespace castnn::opencl
