// Merges maps into the ops before them, and inlines them into the ops after them.
#include "compiler/rewrite/Fusion.h"

#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Weights.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// Generators unroll a region many times over, so its size decides how long C++ takes to compile.
constexpr int64_t maxFusedOps = 96;

/// How many reads of `source`, at the coordinates `at` over `domain`, divide the innermost
/// coordinate. Such a read cannot be one vector load.
static int64_t countDividedReads(Region &source, ArrayRef<Index> at, ArrayRef<int64_t> domain) {
  while (!domain.empty() && domain.back() == 1)
    domain = domain.drop_back();
  int64_t count = 0;
  if (!domain.empty())
    source.walk([&](ReadOp read) {
      Index offset = rootOffset(read.getTensor(), applyMap(read.getMap(), at));
      // A constant for each channel is expanded later, by graph-reorder-weights.
      if (!offset.strideOf(domain.size() - 1) && !isChannelConstant(read, offset, domain.size()))
        ++count;
    });
  return count;
}

static bool addsDivisions(Region &source, ArrayRef<Index> at, ArrayRef<int64_t> domain) {
  WalkResult tangles = source.walk([&](ReadOp read) {
    return isTangled(applyMap(read.getMap(), at)) ? WalkResult::interrupt() : WalkResult::advance();
  });
  if (tangles.wasInterrupted())
    return true;
  SmallVector<int64_t> own = domainOf(source);
  int64_t divided = countDividedReads(source, at, domain);
  return divided > 0 && divided > countDividedReads(source, domainIndices(own), own);
}

/// Whether each read of `source` is linear within long runs of a row, such as the channels of a
/// GroupNorm's. The kernel of a norm stores a row run by run.
static bool readsInLongRuns(Region &source, ArrayRef<Index> at, ArrayRef<int64_t> domain) {
  WalkResult result = source.walk([&](ReadOp read) {
    Indices inTensor = applyMap(read.getMap(), at);
    if (isTangled(inTensor))
      return WalkResult::interrupt();
    Index offset = rootOffset(read.getTensor(), inTensor);
    return offset.strideOf(domain.size() - 1) || splitsIntoLongRuns(digitsOf(offset, domain))
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  return !result.wasInterrupted();
}

/// The indices at which `map`, and no other op, reads `tensor`, if they are always the same.
static std::optional<Indices> soleIndices(Value tensor, MapOp map) {
  std::optional<Indices> indices;
  for (Operation *user : tensor.getUsers()) {
    auto read = dyn_cast<ReadOp>(user);
    if (!read || read.getPadding() || tensorOpOf(read) != map)
      return std::nullopt;
    Indices at = indicesOf(read);
    if (!isInside(at, shapeOf(tensor)) || (indices && *indices != at))
      return std::nullopt;
    indices = at;
  }
  return indices;
}

static bool tryMerge(MapOp map, ProducerOp producer) {
  Value tensor = producer->getResult(0);
  std::optional<Indices> at = soleIndices(tensor, map);
  if (!at)
    return false;
  std::optional<Indices> inverse = invert(*at, shapeOf(map), shapeOf(tensor));
  if (!inverse ||
      (addsDivisions(map.getBody(), *inverse, shapeOf(tensor)) &&
       !(isa<NormOp>(*producer) && readsInLongRuns(map.getBody(), *inverse, shapeOf(tensor)))))
    return false;

  // What else the map reads may come after the producer.
  producer->moveBefore(map);
  producer->setLoc(joinLocations(producer.getLoc(), map.getLoc()));
  extendElementRegion(producer, [&](ElementBuilder &b, Val element) {
    return copyScalars(b, map.getBody().front(), *inverse, {},
                       [&](ElementBuilder &, Value root, ArrayRef<Index>) {
                         return root == tensor ? element : Val();
                       });
  });
  OpBuilder ir(map);
  replaceOp(map, GraphBuilder(ir, map.getLoc()).view(tensor, shapeOf(map), *at));
  return true;
}

/// Whether `lhs` is nearer than `rhs` to `map`, which follows both. MLIR's `isBeforeInBlock` would
/// number the whole block again after each merge.
static bool isNearer(Operation *lhs, Operation *rhs, Operation *map) {
  Operation *op = map;
  while (op != lhs && op != rhs)
    op = op->getPrevNode();
  return op != rhs;
}

ProducerOp mergeIntoProducer(MapOp map) {
  if (map->use_empty())
    return nullptr;
  int64_t room = maxFusedOps - countScalarOps(map.getBody());
  SmallVector<ProducerOp> candidates;
  for (Value tensor : tensorsUsedBy(map))
    if (auto producer = tensor.getDefiningOp<ProducerOp>();
        producer && producer->getBlock() == map->getBlock() &&
        countScalarOps(producer.getElementRegion()) <= room)
      candidates.push_back(producer);
  // Maps come first, since the result may then be the only user of a heavier op. Of those the last
  // is best, as it need not move past the others.
  llvm::sort(candidates, [&](ProducerOp lhs, ProducerOp rhs) {
    return isa<MapOp>(*lhs) != isa<MapOp>(*rhs) ? isa<MapOp>(*lhs) : isNearer(lhs, rhs, map);
  });
  for (ProducerOp producer : candidates)
    if (tryMerge(map, producer))
      return producer;
  return nullptr;
}

static bool isInScalarLoop(Operation *op) {
  for (op = op->getParentOp(); !isa<ProducerOp, RoutineOp>(op); op = op->getParentOp())
    if (!isa<scf::IfOp>(op))
      return true;
  return false;
}

/// How many loads of `map` run along its rows.
static int64_t countRowLoads(MapOp map) {
  int64_t last = map.getType().getRank() - 1;
  int64_t count = 0;
  map.walk([&](ReadOp read) {
    count += rootOffset(read.getTensor(), indicesOf(read)).strideOf(last) == 1;
  });
  map.walk([&](GatherOp gather) {
    auto column =
        gather.getIndices().empty() ? nullptr : gather.getIndices().back().getDefiningOp<IndexOp>();
    count += column && std::cmp_equal(column.getDim(), last);
  });
  return count;
}

/// Whether `op` picks elements from within the rows of its tensor.
static bool gathersColumns(Operation *op) {
  auto gather = dyn_cast<GatherOp>(op);
  return gather && !gather.getIndices().empty() && shapeOf(gather.getTensor()).back() > 1 &&
         !gather.getIndices().back().getDefiningOp<IndexOp>();
}

/// `room` is how many more scalar ops the consumer may take.
static bool isWorthInlining(MapOp map, Operation *consumer, int64_t &room) {
  if (room <= 0 || sizesOf(map) || map->getBlock() != consumer->getBlock() ||
      !isUsedOnlyBy(map, consumer))
    return false;
  int64_t evaluations = 0;
  int64_t gathered = 0;
  int64_t copies = 0;
  llvm::SmallDenseSet<std::tuple<Region *, Value, AffineMap>> seen;
  bool possible = allUses(map, [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (!isa<ReadOp, GatherOp>(user) || isInScalarLoop(user))
      return false;
    SmallVector<int64_t> domain = domainOf(*enclosingScalarRegion(user));
    if (auto read = dyn_cast<ReadOp>(user)) {
      if (read.getPadding() ||
          addsDivisions(map.getBody(), throughViews(use.get(), indicesOf(read)).indices, domain))
        return false;
      if (!seen.insert({read->getParentRegion(), use.get(), read.getMap()}).second)
        return true;
    }
    evaluations += product(domain);
    gathered += gathersColumns(user) ? product(domain) : 0;
    ++copies;
    return true;
  });
  int64_t size = copies * countScalarOps(map.getBody());
  if (!possible || evaluations > elementCount(map) || size > room)
    return false;
  // Each load of a vector would become a gather, as where a Resize blends lines and then columns.
  if (2 * gathered > elementCount(map) && countRowLoads(map) > 1)
    return false;
  // A guard reports a bad index whether or not its element is used.
  if (evaluations < elementCount(map) && containsOp<GuardOp>(map))
    return false;
  room -= size;
  return true;
}

bool inlineMaps(Operation *consumer) {
  if (!isa<ProducerOp, RoutineOp>(consumer))
    return false;
  SmallVector<Value> maps;
  int64_t room = maxFusedOps;
  for (Region &region : consumer->getRegions())
    room -= countScalarOps(region);
  for (Value tensor : tensorsUsedBy(consumer)) {
    auto map = rootOf(tensor).getDefiningOp<MapOp>();
    if (map && !llvm::is_contained(maps, map.getResult()) && isWorthInlining(map, consumer, room))
      maps.push_back(map);
  }
  if (maps.empty())
    return false;

  for (Value map : llvm::reverse(maps)) {
    consumer->setLoc(joinLocations(map.getLoc(), consumer->getLoc()));
    if (keepsDenormals(map.getDefiningOp()))
      consumer->setAttr(denormalsAttrName, UnitAttr::get(map.getContext()));
  }
  rebuildRegions(consumer, [&](ElementBuilder &b, Value root, ArrayRef<Index> at) {
    if (!llvm::is_contained(maps, root))
      return Val();
    return copyScalars(b, root.getDefiningOp<MapOp>().getBody().front(), at);
  });
  return true;
}

} // namespace castnn
