// A block's transposed reads are first *staged*: copied to scratch in the order of the result, in
// tiles that are transposed in registers. Any arithmetic then finds them contiguous. A plain copy
// stages straight into its result.
#include "targets/cpu/generate/map/BlockedMap.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/rewrite/Regions.h"
#include "targets/cpu/generate/Transposes.h"
#include "targets/cpu/schedule/Tasks.h"

using namespace mlir;

namespace castnn::cpu {

std::optional<int64_t> transposedLoop(const MapColumns &columns) {
  constexpr int64_t leastElements = 24;
  if (columns.isPeriodic())
    return std::nullopt;
  Shape rows = columns.rows().shape();
  int64_t length = product(columns.columns().shape());
  std::optional<int64_t> best;
  int64_t leastStride = INT64_MAX;
  for (auto [offset, read, isCoordinate] : columns.nest().accesses(columns.anyVector())) {
    std::optional<int64_t> across = offset.strideOf(columns.nest().loops.rank());
    if (std::optional<int64_t> byLane = offset.strideOf(Lanes::variable); byLane != 0)
      across = byLane;
    if (!read || !across)
      continue;
    int64_t limit = std::min(std::abs(*across), elementsPerCacheLine(read.getType()));
    for (auto [loop, size] : llvm::enumerate(rows)) {
      int64_t stride = std::abs(offset.strideOf(loop).value_or(0));
      if (stride > 0 && stride < std::min(limit, leastStride) && size * length >= leastElements) {
        best = loop;
        leastStride = stride;
      }
    }
  }
  return best;
}

namespace {

/// One side of the blocks. The last block takes what is left of a tile, so that its last tile can
/// overlap the one before and still lie within the block.
struct Side {
  Side(const Box &box, int64_t tile)
      : live(box.reach()), bound(product(box.shape())), tile(std::min(tile, bound)) {}

  SizeExpr blocks() const { return max(ceilDiv(live - (tile - 1), block), 1); }
  int64_t longestBlock() const { return std::min(bound, block + tile); }

  Span span(KernelBuilder &k, const Index &number) const {
    if (blocks() == 1)
      return {0, k.size(live)};
    Index begin = number * block;
    if (!live.varies() && live.max() % block == 0)
      return {begin, begin + block};
    Val isLast = k.less(k.size(live) - begin, block + tile);
    Val length = select(isLast, k.value(k.size(live) - begin), k.value(block));
    return {begin, begin + k.bind(length.named("length"), 0, longestBlock())};
  }

  void forEachTile(KernelBuilder &k, const Span &span,
                   function_ref<void(const Index &)> body) const {
    k.loop({"tile", span.begin, span.end, tile}, [&](const Index &start) {
      body(bound % tile == 0 ? start : k.min(start, bound - tile));
    });
  }

  SizeExpr live;
  int64_t bound;
  int64_t tile;
  int64_t block = 0;
};

class BlockedMap {
public:
  BlockedMap(KernelBuilder &k, const MapColumns &map, int64_t loop, int64_t lanes)
      : k(k), map(map), nest(map.nest()), lanes(lanes), begin(nest.firstMergeable(0, loop + 1)),
        end(loop + 1), rows(nest.loops.slice(begin, end), lanes), columns(map.columns(), lanes),
        outer(nest.loops.slice(0, begin) + nest.loops.slice(end, map.rows().rank())) {
    findStagedReads();
    if (columns.bound >= bytesPerLane * lanes &&
        llvm::all_of(staged, [](StagedRead &own) { return own.read.getType().isInteger(8); }))
      columns.tile = bytesPerLane * lanes;
    chooseBlocks();
  }

  void emit() {
    double cycles =
        map.cyclesPerRow() * real(rows.bound) / real(rows.blocks().max() * columns.blocks().max());
    auto emitItem = [&](const Index &item) {
      auto [rest, columnBlock] = k.split(item, columns.blocks());
      auto [matrix, rowBlock] = k.split(rest, rows.blocks());
      Indices outside = k.delinearize(matrix, outer);
      Span rowSpan = rows.span(k, rowBlock);
      emitBlock(outside, rowSpan, columns.span(k, columnBlock));
    };
    forEachItem(k, "block", outer.count() * rows.blocks() * columns.blocks(), cycles, emitItem,
                min(rows.live, rows.longestBlock()) * min(columns.live, columns.longestBlock()));
  }

private:
  struct StagedRead {
    graph::ReadOp read;
    /// Between its columns.
    int64_t stride;
    StridedRows copy;
  };

  /// The counters with one variable for the rows, and the lanes' for the columns.
  Indices anyElement() const {
    Indices counters =
        nest.countersWith(map.rows().rank(), nest.loops.rank(), Lanes::full(columns.bound).index());
    Indices row = nest.countersWith(begin, end, Index::variable(rowId(), 0, rows.bound - 1));
    std::copy(row.begin() + begin, row.begin() + end, counters.begin() + begin);
    return counters;
  }
  unsigned rowId() const { return nest.loops.rank(); }

  void findStagedReads() {
    for (auto [offset, read, isCoordinate] : nest.accesses(anyElement())) {
      int64_t stride = offset.strideOf(Lanes::variable).value_or(0);
      // Columns so near each other are cheaper to pick out of the block as they are needed.
      if (read && offset.strideOf(rowId()) == 1 && std::abs(stride) > lanes / 2)
        staged.push_back({read, stride, {}});
    }
  }

  /// Long runs in the source matter most, and a block must fit the private cache.
  void chooseBlocks() {
    constexpr int64_t mostRows = 512;
    constexpr int64_t shortestSide = 64;
    constexpr int64_t leastElements = 8192;
    // Where nothing hides the stores, runs in the result matter as much.
    int64_t widening = copiesThroughScratch() ? 2 : 1;
    rows.block =
        std::max(shortestSide,
                 mostRows / widening / powerOfTwoAtLeast(std::max<int64_t>(std::ssize(staged), 1)));
    columns.block = std::max(shortestSide * widening,
                             powerOfTwoAtMost(leastElements / std::min(rows.block, rows.bound)));
    int64_t tasks = taskCountFor(map.cyclesPerRow() * real(map.rows().count().max()));
    for (Side *side : {&rows, &columns})
      while (side->block > shortestSide &&
             (outer.count() * rows.blocks() * columns.blocks()).max() < tasks)
        side->block /= 2;
  }

  /// The stride of the result's rows, if tiles can be stored there at once.
  std::optional<int64_t> directStride() const {
    // Rows that are a multiple of this apart would compete for one set of the cache.
    constexpr int64_t conflictingBytes = 2048;
    Index offset = nest.resultOffset(anyElement());
    std::optional<int64_t> stride = offset.strideOf(rowId());
    if (staged.size() != 1 || !soleRead(nest.op) || !nest.loops.isFull() ||
        graph::sizesOf(nest.op) || offset.strideOf(Lanes::variable) != 1 || !stride)
      return std::nullopt;
    int64_t bytes = *stride * graph::elementBytes(graph::ReadOp(staged[0].read).getType());
    return bytes % conflictingBytes == 0 ? std::nullopt : stride;
  }

  bool copiesThroughScratch() const {
    return !staged.empty() && soleRead(nest.op) && !directStride();
  }

  /// Each row of a block is a short run of the result, which the CPU would not foresee.
  void prefetchResult(ArrayRef<Index> corner, const Index &row, const Span &columnSpan) {
    constexpr int64_t rowsAhead = 8;
    Index offset = nest.resultOffset(anyElement());
    std::optional<int64_t> stride = offset.strideOf(rowId());
    if (!stride || offset.strideOf(Lanes::variable) != 1)
      return;
    Pointer ahead =
        k.at(nest.op->getResult(0), nest.resultAt(corner)) + (row + rowsAhead) * *stride;
    k.loop({"ahead", columnSpan.begin, columnSpan.end, elementsPerCacheLine(ahead.elementType())},
           [&](const Index &column) { (ahead + column).prefetch(); });
  }

  Indices countersOfRow(ArrayRef<Index> outside, const Index &row) const {
    return joined(
        joined(outside.take_front(begin), delinearize(row, nest.loops.slice(begin, end).shape())),
        outside.drop_front(begin));
  }

  void emitBlock(ArrayRef<Index> outside, const Span &rowSpan, const Span &columnSpan) {
    Indices corner = countersOfRow(outside, 0);
    corner.resize(nest.loops.rank());
    std::optional<int64_t> direct = directStride();
    for (auto &[read, stride, copy] : staged) {
      if (direct) {
        copy = {k.at(nest.op->getResult(0), nest.resultAt(corner)), *direct};
      } else {
        int64_t line = elementsPerCacheLine(read.getType());
        int64_t pitch = (ceilDiv(columns.longestBlock(), line) | 1) * line;
        Pointer block = k.scratch("staged", read.getType(), rows.longestBlock() * pitch);
        copy = {block + (rowSpan.begin * -pitch - columnSpan.begin), pitch};
      }
      Pointer source = k.at(read.getTensor(), applyMap(read.getMap(), nest.at(corner)));
      stage({source, stride}, copy, rowSpan, columnSpan);
    }
    if (direct)
      return;
    k.loop({"row", rowSpan.begin, rowSpan.end}, [&](Index row) {
      if (row.max() >= rows.bound)
        row = k.bind(k.value(row), 0, rows.bound - 1);
      if (copiesThroughScratch())
        prefetchResult(corner, row, columnSpan);
      auto inScratch = [&](graph::ReadOp read, const Index &column) {
        for (const StagedRead &own : staged)
          if (own.read == read)
            return own.copy.corner + (row * own.copy.stride + column);
        return Pointer();
      };
      map.emit(k, countersOfRow(outside, row), columnSpan, inScratch);
    });
  }

  void stage(const StridedRows &from, const StridedRows &to, const Span &rowSpan,
             const Span &columnSpan) {
    columns.forEachTile(k, columnSpan, [&](const Index &column) {
      rows.forEachTile(k, rowSpan, [&](const Index &row) {
        transposeTile({from.corner + (column * from.stride + row), from.stride},
                      {to.corner + (row * to.stride + column), to.stride}, rows.tile, columns.tile,
                      lanes);
      });
    });
  }

  KernelBuilder &k;
  const MapColumns &map;
  const MapNest &nest;
  int64_t lanes;
  /// The loops that make up the rows of a block.
  int64_t begin;
  int64_t end;
  Side rows;
  Side columns;
  Box outer;
  SmallVector<StagedRead, 1> staged;
};

} // namespace

void emitInBlocks(KernelBuilder &k, const MapColumns &columns, int64_t loop,
                  const InstructionSet &isa) {
  BlockedMap(k, columns, loop, isa.lanes).emit();
}

} // namespace castnn::cpu
