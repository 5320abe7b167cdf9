#include "targets/cpu/generate/map/MapEdges.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/emit/GraphBuilder.h"
#include "compiler/emit/Views.h"
#include "compiler/rewrite/KnownIndices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace castnn::cpu {

/// A shorter piece would gain nothing from vectors.
constexpr int64_t shortestPiece = 3;

/// The part of `nest` from `begin` to `end` along `loop`.
static MapNest partOf(const MapNest &nest, int64_t loop, int64_t begin, int64_t end) {
  MapNest part = nest;
  part.loops = nest.loops.slice(0, loop) + Box(ArrayRef<int64_t>{end - begin}) +
               nest.loops.slice(loop + 1, nest.loops.rank());
  Indices counters = domainIndices(part.loops.shape());
  counters[loop] += begin;
  part.coordinates = nest.at(counters);
  return part;
}

static bool isOutside(ArrayRef<Index> at, ArrayRef<int64_t> shape) {
  for (auto [index, size] : llvm::zip_equal(at, shape))
    if (index.max() < 0 || index.min() >= size)
      return true;
  return false;
}

static bool meetsEdge(graph::ReadOp read, ArrayRef<Index> coordinates, unsigned loop) {
  Indices at = applyMap(read.getMap(), coordinates);
  ArrayRef<int64_t> shape = graph::shapeOf(read.getTensor());
  if (!read.getPadding())
    return !rootOffset(read.getTensor(), at).strideOf(loop);
  for (auto [index, size] : llvm::zip_equal(at, shape))
    if (index.dependsOn(loop) && !isInside(index, size))
      return !isOutside(at, shape);
  return false;
}

/// Whether any index of `nest` bends, or leaves its tensor, along `loop`.
static bool meetsEdge(const MapNest &nest, unsigned loop) {
  std::optional<KnownIndices> known;
  WalkResult result = nest.body().walk([&](Operation *op) {
    bool meets = false;
    if (auto read = dyn_cast<graph::ReadOp>(op))
      meets = meetsEdge(read, nest.coordinates, loop);
    if (isa<arith::MinSIOp, arith::MaxSIOp, arith::RemUIOp>(op) &&
        op->getResult(0).getType().isIndex()) {
      if (!known)
        known.emplace(nest.body(), nest.coordinates, nest.loops.shape());
      std::optional<Indices> operands = known->of(op->getOperands());
      std::optional<Index> index = known->of(op->getResult(0));
      meets = operands && ((*operands)[0].dependsOn(loop) || (*operands)[1].dependsOn(loop)) &&
              (!index || !index->strideOf(loop));
    }
    return meets ? WalkResult::interrupt() : WalkResult::advance();
  });
  return result.wasInterrupted();
}

/// Gives `piece` a body without the checks and clamps that its range decides. A gather's index that
/// is then affine becomes one more coordinate.
static void simplifyBody(MapNest &piece) {
  graph::MapOp twin = piece.copyBody();
  KnownIndices known(twin.getBody(), piece.coordinates, piece.loops.shape());
  Shape domain(twin.getType().getShape());
  twin.walk([&](graph::GatherOp gather) {
    OpBuilder ir(gather);
    for (auto [operand, size] :
         llvm::zip_equal(gather.getIndicesMutable(), graph::shapeOf(gather.getTensor()))) {
      std::optional<Index> index = known.of(operand.get());
      if (!index || !index->dependsOnlyOnFirst(piece.loops.rank()) || !isInside(*index, size))
        continue;
      operand.set(graph::IndexOp::create(ir, gather.getLoc(), ir.getIndexType(), domain.size()));
      domain.push_back(size);
      piece.coordinates.push_back(*index);
    }
  });
  twin.getResult().setType(twin.getType().clone(domain));
  twin.walk([&](graph::ReadOp read) {
    AffineMap map = read.getMap();
    read.setMap(AffineMap::get(domain.size(), 0, map.getResults(), map.getContext()));
    Indices at = applyMap(map, piece.coordinates);
    if (read.getPadding() && isOutside(at, graph::shapeOf(read.getTensor())))
      read.replaceAllUsesWith(read.getPadding());
    else if (isInside(at, graph::shapeOf(read.getTensor())))
      read.getPaddingMutable().clear();
  });
  eraseDeadOps(twin.getBody().front());
}

namespace {

class Splitter {
public:
  Splitter(const MapNest &nest, int64_t loop) : nest(nest), loop(loop) {}

  std::optional<MapPieces> split() {
    // The inside, a pad on either side, and what is left of longer pads.
    constexpr int depth = 2;
    int64_t size = nest.loops.shape()[loop];
    addPieces(0, size, depth);
    if (2 * plainLength < size)
      return std::nullopt;
    return MapPieces{loop, std::move(pieces)};
  }

private:
  bool isPlain(int64_t begin, int64_t end) const {
    return !meetsEdge(partOf(nest, loop, begin, end), loop);
  }

  /// The farthest point toward `limit` that `holds` for, as it does for `start`.
  static int64_t farthest(int64_t start, int64_t limit, function_ref<bool(int64_t)> holds) {
    if (holds(limit))
      return limit;
    while (std::abs(limit - start) > 1) {
      int64_t middle = (start + limit) / 2;
      (holds(middle) ? start : limit) = middle;
    }
    return start;
  }

  void addPieces(int64_t begin, int64_t end, int depth) {
    if (begin == end)
      return;
    int64_t middle = (begin + end - 1) / 2;
    int64_t low = farthest(middle, begin, [&](int64_t at) { return isPlain(at, middle + 1); });
    int64_t high = farthest(middle + 1, end, [&](int64_t at) { return isPlain(low, at); });
    bool isWhole = low == begin && high == end;
    if (!isWhole && (depth == 0 || high - low < shortestPiece))
      return pieces.push_back(partOf(nest, loop, begin, end));
    addPieces(begin, low, depth - 1);
    simplifyBody(pieces.emplace_back(partOf(nest, loop, low, high)));
    plainLength += high - low;
    addPieces(high, end, depth - 1);
  }

  const MapNest &nest;
  int64_t loop;
  std::vector<MapNest> pieces;
  int64_t plainLength = 0;
};

} // namespace

std::optional<MapPieces> splitAtEdges(const MapNest &nest, int64_t lanes) {
  // Pieces multiply the code, which a small map does not repay.
  constexpr int64_t leastElements = 256;
  Shape shape = nest.loops.shape();
  int64_t rank = nest.loops.rank();
  if (graph::sizesOf(nest.op) || product(shape) < leastElements)
    return std::nullopt;
  for (int64_t loop = rank - 1; loop >= 0; --loop) {
    if (!nest.loops.slice(loop, rank).isFull() ||
        product(ArrayRef(shape).drop_front(loop + 1)) >= 2 * lanes)
      break;
    if (meetsEdge(nest, loop))
      return Splitter(nest, loop).split();
  }
  return std::nullopt;
}

} // namespace castnn::cpu
