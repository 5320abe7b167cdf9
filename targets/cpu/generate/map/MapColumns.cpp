#include "targets/cpu/generate/map/MapColumns.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/VaryingValues.h"
#include "compiler/generate/Workload.h"
#include "targets/cpu/generate/RowInvariants.h"
#include "targets/cpu/generate/Strides.h"
#include "targets/cpu/generate/Transposes.h"
#include "targets/cpu/generate/map/ByteCopies.h"
#include "targets/cpu/generate/map/PackedLanes.h"

#include <numeric>

using namespace mlir;

namespace castnn::cpu {

static bool isContiguousOrUniform(const Index &offset) {
  std::optional<int64_t> stride = offset.strideOf(Lanes::variable);
  return stride == 0 || stride == 1;
}

/// Whether every load and store at `counters` is of one scalar or of neighbouring elements.
static bool takesWholeVectors(const MapNest &nest, ArrayRef<Index> counters) {
  auto isPlain = [](const MapNest::Access &access) { return isContiguousOrUniform(access.offset); };
  return nest.resultOffset(counters).strideOf(Lanes::variable) == 1 &&
         llvm::all_of(nest.accesses(counters), isPlain) &&
         canVectorize(nest.body(), nest.at(counters));
}

MapColumns::MapColumns(MapNest loopNest, const InstructionSet &isa, int64_t outermost)
    : original(std::move(loopNest)), fed(original),
      first(original.firstMergeable(outermost, original.loops.rank())), width(isa.lanes) {
  findPeriod(outermost);
  passInStridedReads();
  if (!gainsFromVectors()) {
    width = 1;
    return;
  }
  groupsBytes = !periodic && product(columns().shape()) >= bytesPerLane * width &&
                onlyMovesBytes(original.body(), original.at(anyVector())) &&
                takesWholeVectors(original, anyVector());
  if (groupsBytes)
    vectorsPerStep = bytesPerLane;
  else if (int64_t vectors = resultsPerLane(original.body());
           !periodic && stridedReads.empty() && product(columns().shape()) >= vectors * width)
    vectorsPerStep = vectors;
}

bool MapColumns::gainsFromVectors() const {
  // Whether vectors are possible may depend on their place, as at the edges of a padded read.
  constexpr int64_t leastVectorColumns = 3;
  Region &body = original.body();
  Indices firstVector = original.countersWith(first, original.loops.rank(), anyLanes().index());
  if (product(columns().shape()) < leastVectorColumns ||
      !canVectorize(body, original.at(firstVector)))
    return false;
  Operation *yielded = graph::yieldedBy(body)[0].getDefiningOp();
  if (!isa_and_nonnull<graph::ReadOp, graph::GatherOp>(yielded))
    return true;
  // With no arithmetic to save, it does not pay to take vectors apart for their stores, or to put
  // them together from checked indices.
  return original.resultOffset(firstVector).strideOf(Lanes::variable) == 1 &&
         llvm::none_of(varyingValues(body, original.at(firstVector), {}),
                       [](Value value) { return value.getDefiningOp<graph::GuardOp>(); });
}

Lanes MapColumns::anyLanes() const { return Lanes::upTo(width, product(columns().shape())); }

/// Those of vector number `vector` in any step of `period` vectors, if the columns start at loop
/// `begin`.
Indices MapColumns::countersOfVector(int64_t begin, int64_t period, int64_t vector) const {
  int64_t rank = original.loops.rank();
  int64_t count = product(original.loops.slice(begin, rank).shape());
  Index step = Index::variable(rank, 0, std::max<int64_t>(count / (period * width), 1) - 1);
  return original.countersWith(
      begin, rank, (step * period + vector) * width + Lanes::upTo(width, count).index());
}

/// Short rows, such as the channels of RGB pixels, would leave vectors partly empty.
void MapColumns::findPeriod(int64_t outermost) {
  constexpr int64_t mostInstructions = 160;
  constexpr int64_t longestPeriod = 7;
  int64_t rank = original.loops.rank();
  int64_t length = product(columns().shape());
  int64_t period = std::lcm(length, width) / width;
  if (length % width == 0 || length > 2 * width || period > longestPeriod ||
      (period > 1 && period * instructionsIn(original.body()) > mostInstructions))
    return;

  auto suits = [&](int64_t begin, int64_t vector) {
    Indices counters = countersOfVector(begin, period, vector);
    auto isCheap = [&](MapNest::Access access) {
      return isContiguousOrUniform(access.offset) ||
             (access.isCoordinate && inLane(access.offset, 0).asConstant()) ||
             (access.plainRead && canShuffle(access.plainRead.getType()) &&
              isNearlyContiguous(access.offset, Lanes::full(width)));
    };
    return original.resultOffset(counters).strideOf(Lanes::variable) == 1 &&
           llvm::all_of(original.accesses(counters), isCheap) &&
           canVectorize(original.body(), original.at(counters));
  };
  auto gapless = static_cast<int64_t>(gaplessDims(original.loops.slice(outermost, rank)));
  for (int64_t begin = rank - gapless; begin < first; ++begin) {
    if (product(original.loops.slice(begin, rank).shape()) < period * width ||
        !llvm::all_of(llvm::seq(period), [&](int64_t vector) { return suits(begin, vector); }))
      continue;
    first = begin;
    vectorsPerStep = period;
    periodic = true;
  }
}

void MapColumns::passInStridedReads() {
  for (int64_t vector = 0; vector < vectorsPerStep; ++vector)
    for (const MapNest::Access &access :
         original.accesses(countersOfVector(first, vectorsPerStep, vector)))
      if (access.plainRead && !isContiguousOrUniform(access.offset) &&
          !llvm::is_contained(stridedReads, access.plainRead))
        stridedReads.push_back(access.plainRead);
  if (stridedReads.empty())
    return;
  Block &block = fed.copyBody().getBody().front();
  for (graph::ReadOp read : stridedReads)
    block.addArgument(read.getType(), read.getLoc());
  for (auto [own, twin] : llvm::zip(original.body().front(), block)) {
    auto *found = llvm::find(stridedReads, dyn_cast<graph::ReadOp>(own));
    if (found != stridedReads.end())
      twin.getResult(0).replaceAllUsesWith(block.getArgument(found - stridedReads.begin()));
  }
  eraseDeadOps(block);
}

double MapColumns::cyclesPerRow() const {
  return real(ceilDiv(product(columns().shape()), width)) *
         (1 + real(instructionsIn(original.body())) / 2 + 2 * real(std::ssize(stridedReads)));
}

bool MapColumns::isHeavy() const {
  return usesVectors() && vectorsPerStep == 1 && cpu::isHeavy(original.body());
}

Indices MapColumns::countersAt(ArrayRef<Index> row, const Index &column) const {
  return joined(row, delinearize(column, columns().shape()));
}

void MapColumns::emitVector(KernelBuilder &k, ArrayRef<Index> row, const Index &column, Lanes lanes,
                            Staged staged) const {
  Indices counters = countersAt(row, column + lanes.index());
  Indices at = original.at(counters);
  if (lanes.width != 0 && !canVectorize(original.body(), at))
    return k.loop({"lane", 0, lanes.count},
                  [&](const Index &lane) { emitVector(k, row, column + lane, {}, staged); });
  SmallVector<Value> elements;
  for (graph::ReadOp read : stridedReads) {
    Pointer from = staged ? staged(read, column + lanes.index()) : Pointer();
    if (!from)
      from = k.at(read.getTensor(), applyMap(read.getMap(), at));
    elements.push_back(loadShuffled(from, lanes).get());
  }
  Val result = emitRegion(k, fed.body(), at, elements, lanes);
  k.at(original.op->getResult(0), original.resultAt(counters)).store(result, lanes);
}

void MapColumns::emitStep(KernelBuilder &k, ArrayRef<Index> row, const Index &column, Lanes step,
                          Staged staged) const {
  if (!usesVectors() || step.width == 0)
    return emitVector(k, row, column, {}, staged);
  if (groupsBytes && step.count == bytesPerLane * width &&
      takesWholeVectors(original, countersAt(row, column + step.index())))
    return moveBytesInGroups(k, [&] { emitVector(k, row, column, step, staged); });
  if (!groupsBytes && !periodic && vectorsPerStep > 1 && step.count == vectorsPerStep * width) {
    Indices counters = countersAt(row, column + step.index());
    Pointer to = k.at(original.op->getResult(0), original.resultAt(counters));
    if (to.displacement().strideOf(Lanes::variable) == 1)
      return storePacked(k, original.body(), original.at(counters), to, width);
  }
  for (int64_t done = 0; done < step.count; done += width)
    emitVector(k, row, column + done, Lanes::upTo(width, step.count - done), staged);
}

void MapColumns::emit(KernelBuilder &k, ArrayRef<Index> row, const Index &part,
                      int64_t parts) const {
  auto body = [&](const Index &column, Lanes step) { emitStep(k, row, column, step, nullptr); };
  int64_t step = vectorsPerStep * width;
  if (graph::sizesOf(original.op))
    return forEachVectorExactly(k, "column", columns(), step, body, part, parts, isHeavy());
  auto emitLoops = [&] {
    forEachVector(k, "column", {k, columns()}, step, body, part, parts, isHeavy());
  };
  // An empty row must not fail on an index that it never uses.
  if (columns().reach().min() == 0)
    return emitLoops();
  hoistRowInvariants(k, original.op->getResult(0), emitLoops);
}

void MapColumns::emit(KernelBuilder &k, ArrayRef<Index> row, const Span &span,
                      Staged staged) const {
  int64_t count = product(columns().shape());
  auto body = [&](const Index &distance, Lanes step) {
    Index column = span.begin + distance;
    // Views simplify only if the range shows that the column stays within the row.
    if (column.max() + step.count > count)
      column = k.bind(k.value(column / width), 0, count / width - 1) * width;
    emitStep(k, row, column, step, staged);
  };
  Index length = span.end - span.begin;
  if (!graph::sizesOf(original.op))
    return forEachVector(k, "column", {length, count - span.begin}, width, body, 0, 1, isHeavy());
  Index whole = k.bind(k.value(length / width), 0, count / width) * width;
  forEachVector(k, "column", {whole, whole}, width, body, 0, 1, isHeavy());
  if (usesVectors())
    k.loop({"column", span.begin + whole, span.end},
           [&](const Index &column) { emitStep(k, row, column, {}, staged); });
}

} // namespace castnn::cpu
