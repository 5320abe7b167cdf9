#include "targets/cpu/generate/gemm/BroadcastMicrokernel.h"

#include "compiler/generate/BlockedSum.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// How far ahead of its use a stream of weights is prefetched.
constexpr int64_t linesAhead = 8;

class TileEmitter {
public:
  TileEmitter(KernelBuilder &k, const InstructionSet &isa, const MicroTile &tile,
              const BroadcastMicrokernel &microkernel)
      : k(k), isa(isa), tile(tile), microkernel(microkernel),
        blocks(BlockedSum::ofProducts(microkernel.accumulatorType(k))) {}

  /// Emits `loops`, which start at element `offset` of each row and at step `step` of the panel.
  Vals emit(ArrayRef<DepthLoop> loops, const Index &offset, const Index &step,
            const Vals &accumulators) {
    int64_t mostUnrolledSteps = isa.loadsFirst ? 1 : 9;
    int64_t steps = 1;
    for (const DepthLoop &loop : loops)
      steps *= loop.extent;
    if (steps <= mostUnrolledSteps && !tile.liveSteps)
      return emitSteps(offsetsOf(loops), offset, step, accumulators);
    const DepthLoop &loop = loops.front();
    Shape inner = llvm::to_vector(
        llvm::map_range(loops.drop_front(), [](const DepthLoop &next) { return next.extent; }));
    if (!inner.empty())
      return blocks.loop(k, {"tap", 0, loop.extent}, blocks.termsOf(inner, 1), accumulators,
                         [&](const Index &tap, const Vals &partial) {
                           return emit(loops.drop_front(), offset + tap * loop.stride,
                                       step + tap * (steps / loop.extent), partial);
                         });

    // A large tile is unrolled less, to keep its code short, unless one load serves four steps.
    constexpr size_t mostAccumulatorsOfSmallTile = 16;
    int64_t unroll =
        accumulators.size() > mostAccumulatorsOfSmallTile && !microkernel.instruction.byLane ? 2
                                                                                             : 4;
    if (isa.loadsFirst)
      unroll = 1;
    if (tile.compressed)
      unroll = std::max(unroll, tile.compressed->all.rowsPerElement());
    int64_t rest = steps % unroll;
    auto emitRun = [&](const Index &first, int64_t count, const Vals &partial) {
      return emitSteps(offsetsOf(DepthLoop{count, loop.stride}), offset + first * loop.stride,
                       step + first, partial);
    };
    Index runs = tile.liveSteps.value_or(steps) / unroll;
    Vals looped = blocks.loop(k, {"k", 0, runs}, unroll, accumulators,
                              [&](const Index &run, const Vals &partial) {
                                return emitRun(run * unroll, unroll, partial);
                              });
    if (tile.liveSteps)
      return k.loop(
          {"k", runs * unroll, *tile.liveSteps}, looped,
          [&](const Index &last, const Vals &partial) { return emitRun(last, 1, partial); });
    return emitRun(steps - rest, rest, looped);
  }

private:
  static SmallVector<int64_t> offsetsOf(ArrayRef<DepthLoop> loops) {
    if (loops.empty())
      return {0};
    SmallVector<int64_t> offsets;
    for (int64_t index = 0; index < loops.front().extent; ++index)
      for (int64_t inner : offsetsOf(loops.drop_front()))
        offsets.push_back(index * loops.front().stride + inner);
    return offsets;
  }

  /// One step for each of `offsets`, with no loop.
  Vals emitSteps(ArrayRef<int64_t> offsets, const Index &offset, const Index &step,
                 Vals accumulators) {
    auto count = static_cast<int64_t>(offsets.size());
    SmallVector<Pointer> rows = pinRows(offset);
    Pointer panel;
    if (!tile.compressed)
      panel = microkernel.advanced(tile.panel, step * tile.panelWidth).pinned("panel");
    if (tile.prefetch)
      for (int64_t ahead = 0; ahead < count * tile.prefetchStep; ahead += cacheLine(tile.prefetch))
        microkernel.advanced(tile.prefetch, step * tile.prefetchStep + ahead).prefetch();
    if (tile.streams)
      tile.compressed ? prefetchCodes(tile, isa.lanes, step, count) : prefetchStreams(panel, count);

    for (int64_t done = 0; done < count;) {
      bool byLanes = microkernel.instruction.byLane && count - done >= isa.lanes &&
                     isRun(offsets.slice(done, isa.lanes));
      Vals factors;
      if (byLanes)
        for (const Pointer &row : rows)
          factors.push_back(microkernel.loadFactors(row + offsets[done]).named("a"));
      for (int64_t lane = 0; lane < (byLanes ? isa.lanes : 1); ++lane, ++done) {
        Vals weights = tile.compressed
                           ? widenWeights(step + done)
                           : loadWeights(microkernel.advanced(panel, done * tile.panelWidth));
        for (auto [number, row] : llvm::enumerate(rows)) {
          Val factor =
              byLanes ? factors[number] : microkernel.loadFactor(row + offsets[done]).named("a");
          for (auto [weight, accumulator] :
               llvm::zip(weights, llvm::drop_begin(accumulators, number * tile.vectors)))
            accumulator = microkernel.multiplyAdd(
                factor, byLanes ? std::optional(lane) : std::nullopt, weight, accumulator);
        }
      }
    }
    return accumulators;
  }

  /// In columns times steps.
  int64_t cacheLine(const Pointer &weights) const {
    return elementsPerCacheLine(weights.elementType()) / microkernel.packedGroup();
  }

  /// Hardware prefetchers stop at each page, which leaves a lone core well short of its bandwidth.
  void prefetchStreams(const Pointer &panel, int64_t steps) {
    if (!isa.prefetchesStreams)
      return;
    for (int64_t number = 0; number * tile.panelWidth < tile.vectors * isa.lanes; ++number)
      for (int64_t line = 0; line < steps * tile.panelWidth; line += cacheLine(panel))
        microkernel
            .advanced(panel, number * tile.panelDistance + line + linesAhead * cacheLine(panel))
            .prefetch();
  }

  Vals widenWeights(const Index &step) {
    Vals weights;
    for (int64_t column = 0; column < tile.vectors * isa.lanes; column += isa.lanes)
      weights.push_back(tile.compressed->load(step, tile.firstColumn + column).named("b"));
    return weights;
  }

  bool isRun(ArrayRef<int64_t> offsets) const {
    return llvm::equal(
        offsets.drop_back(), offsets.drop_front(),
        [&](int64_t offset, int64_t next) { return next == offset + microkernel.group(); });
  }

  /// Rows at a fixed distance from the first are addressed from it.
  SmallVector<Pointer> pinRows(const Index &offset) {
    SmallVector<Pointer> rows = {(tile.rows.front() + offset).pinned("row")};
    for (const Pointer &row : llvm::drop_begin(tile.rows)) {
      std::optional<int64_t> distance =
          (row.displacement() - tile.rows.front().displacement()).asConstant();
      rows.push_back(distance ? rows.front() + *distance : (row + offset).pinned("row"));
    }
    return rows;
  }

  Vals loadWeights(const Pointer &panel) {
    Vals weights;
    for (int64_t column = 0; column < tile.vectors * isa.lanes; column += isa.lanes) {
      int64_t distance = column / tile.panelWidth * tile.panelDistance + column % tile.panelWidth;
      weights.push_back(microkernel.loadWeights(microkernel.advanced(panel, distance)).named("b"));
    }
    return weights;
  }

  KernelBuilder &k;
  const InstructionSet &isa;
  const MicroTile &tile;
  const BroadcastMicrokernel &microkernel;
  BlockedSum blocks;
};

} // namespace

void prefetchCodes(const MicroTile &tile, int64_t lanes, const Index &step, int64_t steps) {
  int64_t elements = ceilDiv(steps, tile.compressed->all.rowsPerElement()) * tile.panelWidth;
  for (int64_t column = 0; column < tile.vectors * lanes; column += tile.panelWidth) {
    Pointer codes = tile.compressed->codeAt(step, tile.firstColumn + column);
    int64_t line = elementsPerCacheLine(codes.elementType());
    for (int64_t element = 0; element < elements; element += line)
      (codes + (element + linesAhead * line)).prefetch();
  }
}

Vals BroadcastMicrokernel::accumulate(KernelBuilder &k, const InstructionSet &isa,
                                      const MicroTile &tile, const Vals &accumulators) const {
  assert(instruction.rows == 1 && "an instruction of several rows needs another microkernel");
  return TileEmitter(k, isa, tile, *this).emit(tile.depth, 0, 0, accumulators);
}

Val BroadcastMicrokernel::multiplyAdd(Val factor, std::optional<int64_t> lane, Val weights,
                                      Val accumulator) const {
  if (!lane)
    return addProduct(factor, weights, accumulator);
  return accumulator.builder().create<kernel::LaneFmaOp>(accumulator.type(), factor.get(), *lane,
                                                         weights.get(), accumulator.get());
}

} // namespace castnn::cpu
