// The kernel for a map, in vectors along the last dimensions.
#include "compiler/emit/GraphBuilder.h"
#include "compiler/rewrite/Regions.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/RowInvariants.h"
#include "targets/cpu/generate/map/BlockedMap.h"
#include "targets/cpu/generate/map/MapEdges.h"
#include "targets/cpu/schedule/Tasks.h"

using namespace mlir;

namespace castnn::cpu {

/// Shares out `rows`, and parts of them where they are few. `emitRow` gets a part and their number.
static void forEachRow(KernelBuilder &k, const Box &rows, const Box &columns, double rowCycles,
                       int64_t lanes,
                       function_ref<void(const Indices &, const Index &, int64_t)> emitRow) {
  int64_t tasks = taskCountFor(real(product(rows.shape())) * rowCycles);
  int64_t parts = rows.count().typical() >= 2 * tasks
                      ? 1
                      : std::min(tasks, ceilDiv(product(columns.shape()), lanes));
  if (columns.reach().varies()) {
    // Parts of a short row would cost more than its work does.
    constexpr int64_t leastVectors = 64;
    parts = std::clamp<int64_t>(columns.reach().typical() / (leastVectors * lanes), 1, parts);
  }
  forEachItem(
      k, "row", rows.count() * parts, rowCycles / real(parts),
      [&](const Index &item) { emitRow(k.delinearize(item / parts, rows), item % parts, parts); },
      columns.reach());
}

static void emitPieces(KernelBuilder &k, const MapNest &whole, const MapPieces &split,
                       const InstructionSet &isa) {
  auto ownRows = [&](const MapColumns &piece) {
    return piece.rows().slice(split.loop, piece.rows().rank()).shape();
  };
  std::vector<MapColumns> pieces;
  double cycles = 0;
  for (const MapNest &nest : split.pieces) {
    const MapColumns &piece = pieces.emplace_back(nest, isa, split.loop);
    cycles += piece.cyclesPerRow() * real(product(ownRows(piece)));
  }
  auto emitRow = [&](const Indices &row, const Index &part, int64_t parts) {
    for (const MapColumns &piece : pieces) {
      Shape rows = ownRows(piece);
      if (product(rows) == 1) {
        piece.emit(k, joined(row, Indices(rows.size())), part, parts);
        continue;
      }
      Span share = shareOf(part, parts, product(rows));
      hoistRowInvariants(k, whole.op->getResult(0), [&] {
        k.loop({"run", share.begin, share.end},
               [&](const Index &run) { piece.emit(k, joined(row, delinearize(run, rows)), 0, 1); });
      });
    }
  };
  forEachRow(k, whole.loops.slice(0, split.loop), whole.loops.slice(split.loop, whole.loops.rank()),
             cycles, isa.lanes, emitRow);
}

/// Loops over digits are better unless they leave only short rows.
static MapColumns chooseColumns(graph::MapOp op, const InstructionSet &isa) {
  MapNest nest(op);
  if (std::optional<MapNest> digits = nest.byDigits()) {
    MapColumns columns(*digits, isa);
    if (product(columns.columns().shape()) >= isa.lanes || transposedLoop(columns))
      return columns;
  }
  return {nest, isa};
}

/// Where short rows are permuted, as an attention's heads are, either the source or the result is
/// visited in several streams. A core follows a few of those, but not one for each of many rows.
static MapColumns withFewStreams(const MapColumns &columns, const InstructionSet &isa) {
  constexpr int64_t mostStreams = 32;
  constexpr int64_t longRow = 512;
  Shape rows = columns.rows().shape();
  int64_t length = product(columns.columns().shape());
  if (length >= longRow || !soleRead(columns.nest().op) || !columns.nest().loops.isFull())
    return columns;
  for (auto [offset, read, isCoordinate] : columns.nest().accesses(columns.anyVector()))
    for (int64_t loop = 0; loop + 1 < std::ssize(rows); ++loop)
      if (read && offset.strideOf(Lanes::variable) == 1 && offset.strideOf(loop) == length &&
          rows[loop] <= mostStreams && rows[loop] < rows.back())
        return {columns.nest().withLoopMoved(loop, std::ssize(rows)), isa};
  return columns;
}

/// Where rows are so short that finding each from its number would cost more than its work, the
/// loop around them stays a loop: that of a single piece.
static std::optional<MapPieces> runsOfShortRows(const MapColumns &columns, int64_t lanes) {
  constexpr int64_t shortestRun = 4;
  Box rows = columns.rows();
  if (rows.rank() < 2 || graph::sizesOf(columns.nest().op) || !rows.takeBack(1).isFull() ||
      !columns.columns().isFull() || rows.shape().back() < shortestRun ||
      product(columns.columns().shape()) > 4 * lanes)
    return std::nullopt;
  return MapPieces{rows.rank() - 1, {columns.nest()}};
}

void generateMap(graph::MapOp op, const InstructionSet &isa, PlanBuilder &plan) {
  MapColumns columns = withFewStreams(chooseColumns(op, isa), isa);
  KernelBuilder k(plan, op, "map");
  std::optional<MapPieces> split;
  if (!columns.isPeriodic())
    split = splitAtEdges(columns.nest(), isa.lanes);
  std::optional<int64_t> transposed = transposedLoop(columns);
  if (!split && !transposed)
    split = runsOfShortRows(columns, isa.lanes);
  if (split)
    emitPieces(k, columns.nest(), *split, isa);
  else if (transposed)
    emitInBlocks(k, columns, *transposed, isa);
  else
    forEachRow(k, columns.rows(), columns.columns(), columns.cyclesPerRow(), isa.lanes,
               [&](const Indices &row, const Index &part, int64_t parts) {
                 columns.emit(k, row, part, parts);
               });
  // A partial tile leaves some of its shuffles unused.
  eraseDeadOps(k.function().front());
  k.launch();
}

} // namespace castnn::cpu
